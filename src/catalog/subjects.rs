//! A snapshot as one subject sees it, with what the servers that know who is calling offer them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::servers::any_changed;
use super::{Snapshot, Stage};
use crate::backends::upstream::{Listing, Offers};
use crate::model::Subject;
use crate::sys::sync::lock;

/// For one snapshot. Past it, all are forgotten, and those in use are made again.
const MAX_BYTES: usize = 32 << 20;
/// A view's share of a tool that everyone has.
const BYTES_PER_TOOL: usize = 256;

#[derive(Default)]
pub(super) struct Subjects {
    /// With nothing offered yet.
    pub(super) servers: Vec<Offers>,
    views: Mutex<HashMap<Subject, View>>,
}

#[derive(Clone)]
struct View {
    snapshot: Arc<Snapshot>,
    offers: Vec<Offers>,
    bytes: usize,
}

/// What would make a subject's view out of date.
#[derive(Default)]
pub(super) struct News {
    listings: Vec<watch::Receiver<Listing>>,
    /// When the list stops waiting for a server.
    settles_at: Option<Instant>,
}

impl Subjects {
    pub(super) fn of(servers: Vec<Offers>) -> Self {
        Self { servers, views: Mutex::default() }
    }
}

impl News {
    pub(super) async fn arrived(&mut self) {
        let settles_at = self.settles_at;
        tokio::select! {
            () = any_changed(self.listings.iter_mut()) => {}
            () = sleep_until(settles_at.unwrap_or_else(Instant::now)), if settles_at.is_some() => {}
        }
    }
}

impl Snapshot {
    /// A list waits `patience` for the subject's first session with a server.
    pub(super) async fn seen_by(
        self: Arc<Self>,
        subject: &Subject,
        patience: Duration,
    ) -> (Arc<Self>, News) {
        let Some(resolved) = &self.resolved else { return (self, News::default()) };
        let (mut news, mut listings, mut stage) = (News::default(), Vec::new(), self.stage);
        for server in &self.subjects.servers {
            let Some((mut receiver, since)) = server.upstream.listing_for(subject).await else {
                listings.push(Listing::default());
                continue;
            };
            let listing = receiver.borrow_and_update().clone();
            if !listing.tried {
                let settles_at = Some(since + patience).filter(|&at| Instant::now() < at);
                stage =
                    stage.min(if settles_at.is_some() { Stage::Scanned } else { Stage::Settled });
                news.settles_at = news.settles_at.max(settles_at);
            }
            listings.push(listing);
            news.listings.push(receiver);
        }
        let known = match lock(&self.subjects.views).get(subject) {
            Some(view)
                if view.snapshot.stage == stage
                    && view.offers.iter().zip(&listings).all(|(it, now)| it.is_from(now)) =>
            {
                return (view.snapshot.clone(), news);
            }
            view => view.map_or(&self.subjects.servers, |view| &view.offers).clone(),
        };
        let shared = self.clone();
        let view = resolved
            .lane()
            .run_in_background(move || View::of(&shared, known, listings, stage))
            .await;
        let mut views = lock(&self.subjects.views);
        if views.values().map(|view| view.bytes).sum::<usize>() > MAX_BYTES {
            views.clear();
        }
        views.insert(subject.clone(), view.clone());
        (view.snapshot, news)
    }
}

impl View {
    fn of(
        shared: &Snapshot,
        mut offers: Vec<Offers>,
        listings: Vec<Listing>,
        stage: Stage,
    ) -> Self {
        offers.iter_mut().zip(listings).for_each(|(offers, listing)| offers.update(listing));
        let snapshot = shared.with_offers(&offers, stage);
        let all: usize = snapshot.everything().map(|tool| BYTES_PER_TOOL + tool.listed_bytes).sum();
        let bytes = all.saturating_sub(shared.everything().map(|tool| tool.listed_bytes).sum());
        Self { snapshot: snapshot.into(), offers, bytes: bytes + BYTES_PER_TOOL }
    }
}
