//! The task that keeps one seat's snapshot in step with its config and its files.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until, timeout};

use super::scans::{File, Scans};
use super::{Services, Snapshot, Terms};
use crate::config::{Config, Seat};
use crate::sources::{Diagnostic, folder, workspace};
use crate::watcher::Subscription;
use crate::workspace::{Kind, Spec};

/// While some scans still run, what the others found is published this much later.
const PARTIAL_DELAY: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(crate) struct Shelf {
    snapshots: watch::Receiver<Arc<Snapshot>>,
    look_now: Arc<Notify>,
    scan_timeout: Duration,
}

impl Shelf {
    pub(super) fn start(
        seat: Seat,
        mut config: watch::Receiver<Arc<Config>>,
        services: Services,
    ) -> Self {
        let (publisher, snapshots) = watch::channel(Arc::default());
        let shelf =
            Self { snapshots, look_now: Arc::default(), scan_timeout: services.scan_timeout };
        let terms = Terms::of(&config.borrow_and_update(), &seat);
        let stocker = Stocker {
            terms,
            subscription: services.watcher.subscribe(Arc::default()),
            give_up_at: Instant::now() + 2 * services.scan_timeout,
            seat,
            services: services.clone(),
            publisher,
            scans: Scans::default(),
            listing: Listing::default(),
        };
        let work = stocker.run(config, shelf.look_now.clone());
        tokio::spawn(services.closed.run_until_cancelled_owned(work));
        shelf
    }

    /// What is known now, which before the first scan is over may be nothing.
    pub(crate) fn current(&self) -> Arc<Snapshot> {
        self.snapshots.borrow().clone()
    }

    /// Waits for the first scan, since several clients list tools only once.
    pub(crate) async fn settled(&self) -> Arc<Snapshot> {
        self.when(|snapshot| snapshot.settled).await
    }

    /// Waits for every scan, however many hang.
    pub(crate) async fn complete(&self) -> Arc<Snapshot> {
        self.when(|snapshot| snapshot.complete).await
    }

    /// Waits until the tool `name` matches its file again, or a scan would have timed out.
    pub(crate) async fn refreshed(&self, name: &str) -> Arc<Snapshot> {
        self.look_now.notify_one();
        let fresh = self.when(|snapshot| snapshot.tool(name).is_none_or(|tool| !tool.is_stale()));
        timeout(self.scan_timeout + 2 * PARTIAL_DELAY, fresh)
            .await
            .unwrap_or_else(|_| self.current())
    }

    /// The first snapshot, from the current one on, that is `wanted`.
    pub(crate) async fn when(&self, mut wanted: impl FnMut(&Snapshot) -> bool) -> Arc<Snapshot> {
        let mut snapshots = self.snapshots.clone();
        let found =
            snapshots.wait_for(|snapshot| wanted(snapshot)).await.map(|found| found.clone());
        match found {
            Ok(snapshot) => snapshot,
            // The gateway is stopping, and will drop whoever waits here.
            Err(_) => std::future::pending().await,
        }
    }
}

#[derive(Default, PartialEq, Eq)]
struct Listing {
    files: Vec<File>,
    dirs: Vec<PathBuf>,
    diagnostics: Vec<Diagnostic>,
}

struct Stocker {
    seat: Seat,
    terms: Option<Terms>,
    services: Services,
    subscription: Subscription,
    publisher: watch::Sender<Arc<Snapshot>>,
    /// When the first list goes out although some files still hang.
    give_up_at: Instant,
    scans: Scans,
    listing: Listing,
}

impl Stocker {
    async fn run(mut self, mut config: watch::Receiver<Arc<Config>>, look_now: Arc<Notify>) {
        self.look();
        self.publish();
        let mut publish_at = None;
        loop {
            let settled = self.publisher.borrow().settled;
            let due = publish_at.or((!settled).then_some(self.give_up_at));
            let changed = tokio::select! {
                biased;
                Ok(()) = config.changed() => {
                    self.terms = Terms::of(&config.borrow_and_update(), &self.seat);
                    if self.terms.is_none() {
                        tracing::error!("the config no longer has the role {}, which now has no tools", self.seat.role);
                    }
                    self.look();
                    // A revoked tool goes at once, whatever is still being scanned.
                    self.publish();
                    false
                }
                () = sleep_until(due.unwrap_or(self.give_up_at)), if due.is_some() => {
                    publish_at = None;
                    self.publish();
                    false
                }
                () = self.scans.finish_one() => true,
                () = look_now.notified() => self.look(),
                () = self.subscription.changed() => self.look(),
            };
            if changed && self.scans.is_idle() {
                publish_at = None;
                self.publish();
            } else if changed {
                publish_at.get_or_insert_with(|| Instant::now() + PARTIAL_DELAY);
            }
        }
    }

    /// Lists the folders and starts the scans that are due. Says whether the listing changed.
    fn look(&mut self) -> bool {
        let mut listing = Listing::default();
        // The grants follow links and git's pointer files, which may have moved.
        let before = self.terms.take();
        self.terms = before.as_ref().and_then(|terms| Terms::of(&terms.config, &self.seat));
        let envelope = |terms: &Option<Terms>| Some(terms.as_ref()?.usual_envelope.clone());
        let regranted = envelope(&before) != envelope(&self.terms);
        if let Some(terms) = &self.terms {
            for folder in &terms.role.folders {
                let found = folder::list(&folder.path, folder.recursive);
                let folder = Arc::new(folder.clone());
                let files =
                    found.files.into_iter().map(|path| File { folder: folder.clone(), path });
                listing.files.extend(files);
                listing.dirs.extend(found.dirs);
                listing.diagnostics.extend(found.diagnostics);
            }
            self.scans.update(&listing.files, &terms.usual_envelope, &self.services);
        } else {
            self.scans = Scans::default();
        }
        let changed = regranted || listing != self.listing;
        self.listing = listing;
        self.watch();
        changed
    }

    fn watch(&mut self) {
        self.subscription
            .watch(self.listing.dirs.iter().map(PathBuf::as_path).chain(self.scans.dirs()));
    }

    fn publish(&mut self) {
        let previous = self.publisher.borrow().clone();
        let mut snapshot = Snapshot::default();
        snapshot.terms.clone_from(&self.terms);
        snapshot.diagnostics.clone_from(&self.listing.diagnostics);
        snapshot.complete = self.scans.is_idle();
        snapshot.settled =
            previous.settled || snapshot.complete || Instant::now() >= self.give_up_at;
        for loaded in self.listing.files.iter().filter_map(|file| self.scans.loaded(file)) {
            snapshot.diagnostics.extend_from_slice(&loaded.diagnostics);
            loaded.tools.iter().for_each(|tool| snapshot.offer(tool));
        }
        if let Some(terms) = &self.terms {
            let usable = |spec: &&&Spec| {
                spec.kind != Kind::Orchestrator || terms.tenant().server_url.is_some()
            };
            terms
                .role
                .workspace
                .iter()
                .filter(usable)
                .for_each(|spec| snapshot.offer(&workspace::tool(spec)));
        }
        let logged: HashSet<&Diagnostic> = previous.diagnostics.iter().collect();
        for diagnostic in snapshot.diagnostics.iter().filter(|it| !logged.contains(it)) {
            tracing::warn!(role = %self.seat.role, "skipped {diagnostic}");
        }
        self.publisher.send_replace(Arc::new(snapshot));
        self.watch();
    }
}
