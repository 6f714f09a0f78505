//! One caller's subscription to one resource, which outlasts its server's sessions.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Map;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::{Gateway, Reply, Request};
use crate::model::Offer;
use crate::policy;

const MAX_QUEUED: usize = 16;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// For a subscription that no server has agreed to yet.
const MAX_FIRST_TRIES: usize = 5;

pub(crate) struct Following {
    gateway: Arc<Gateway>,
    request: Request,
    /// `None` until a server has agreed.
    updates: Option<mpsc::Receiver<String>>,
    tried_at: Instant,
    pause: Duration,
}

impl Following {
    pub(crate) fn new(gateway: Arc<Gateway>, request: Request) -> Self {
        Self { gateway, request, updates: None, tried_at: Instant::now(), pause: Duration::ZERO }
    }

    pub(crate) async fn subscribe(&mut self) -> Reply {
        let (sender, updates) = mpsc::channel(MAX_QUEUED);
        let request = Request { updates: Some(sender), ..self.request.clone() };
        let was_steady = self.tried_at.elapsed() > 2 * LONGEST_PAUSE;
        self.pause = if was_steady {
            FIRST_PAUSE
        } else {
            (2 * self.pause).clamp(FIRST_PAUSE, LONGEST_PAUSE)
        };
        self.tried_at = Instant::now();
        let reply = self.gateway.call(request, Map::new()).await;
        if has_worked(&reply) {
            self.updates = Some(updates);
        }
        reply
    }

    /// The URI of what has changed, or may have while there was no subscription. `None` once the
    /// caller no longer has the resource.
    pub(crate) async fn next(&mut self) -> Option<String> {
        loop {
            let update = async { self.updates.as_mut()?.recv().await }.await;
            let uri = match update {
                Some(uri) => uri,
                None => self.renew().await?,
            };
            if !self.sees(&self.request.name) {
                return None;
            }
            if self.sees(&uri) {
                return Some(uri);
            }
        }
    }

    async fn renew(&mut self) -> Option<String> {
        let is_first = self.updates.is_none();
        for _ in 0..if is_first { MAX_FIRST_TRIES } else { usize::MAX } {
            sleep_until(self.tried_at + self.pause).await;
            match self.subscribe().await {
                reply if has_worked(&reply) => return Some(self.request.name.clone()),
                Reply::Unknown | Reply::Invalid(_) if is_first => break,
                _ if !self.sees(&self.request.name) => break,
                _ => {}
            }
        }
        None
    }

    fn sees(&self, uri: &str) -> bool {
        let caller = &self.request.caller;
        let config = self.gateway.catalog.config();
        let role = config.tenant_role(&caller.tenant_role);
        role.is_some_and(|(_, role)| {
            policy::lets_through(caller, role, Offer::Resource, uri).is_ok()
        })
    }
}

fn has_worked(reply: &Reply) -> bool {
    matches!(reply, Reply::Answer(answer) if !answer.is_error)
}
