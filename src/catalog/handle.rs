//! A caller's way to the snapshots of its role.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

use super::subjects::News;
use super::updater::{self, Feed, PARTIAL_DELAY};
use super::{Services, Snapshot, Stage};
use crate::config::Config;
use crate::model::{Subject, TenantRole};
use crate::sys::lane::Stalled;
use crate::sys::sync::lock;

/// Beyond the time that the first scans are given.
const PATIENCE: Duration = Duration::from_secs(10);

/// One for each role that is in use, until the config no longer has it.
pub(super) type Feeds = Mutex<HashMap<TenantRole, Feed>>;

/// It outlasts reloads, even those that remove its role and bring it back.
pub(crate) struct SnapshotHandle {
    pub(super) services: Services,
    pub(super) configs: watch::Receiver<Arc<Config>>,
    pub(super) feeds: Arc<Feeds>,
    pub(super) tenant_role: TenantRole,
    pub(super) own_worktree: Option<PathBuf>,
    pub(super) subject: Subject,
}

impl SnapshotHandle {
    /// What is known so far, which may be nothing, or outdated. No call may rest on it.
    pub(crate) fn so_far(&self) -> Arc<Snapshot> {
        let config = self.configs.borrow().clone();
        self.feed(&config).map_or_else(Arc::default, |it| it.published.borrow().shared.clone())
    }

    /// Under the config that is in force now.
    pub(crate) async fn current(&self) -> Result<Arc<Snapshot>, Stalled> {
        self.in_time(|_| true).await
    }

    /// Waits for the first scan, since several clients list tools only once.
    pub(crate) async fn settled(&self) -> Result<Arc<Snapshot>, Stalled> {
        self.in_time(|snapshot| snapshot.stage >= Stage::Settled).await
    }

    /// Waits for every scan and for each server's first start, however many hang.
    pub(crate) async fn complete(&self) -> Arc<Snapshot> {
        self.when(|snapshot| snapshot.stage == Stage::Complete).await
    }

    /// `snapshot`, or a later one in which the tool `name` matches its file again or is gone for
    /// good. Gives up on that once a scan would have timed out.
    pub(crate) async fn refreshed(
        &self,
        mut snapshot: Arc<Snapshot>,
        name: &str,
    ) -> Result<Arc<Snapshot>, Stalled> {
        let fresh = async {
            while match snapshot.tool(name) {
                Some(tool) => tool.is_stale(&self.tenant_role.tenant).await?,
                None => snapshot.unsettled.contains(name),
            } {
                let config = self.configs.borrow().clone();
                self.feed(&config).inspect(|feed| feed.look_now.notify_one());
                let outdated = Arc::as_ptr(&snapshot).addr();
                snapshot = self.when(|it| std::ptr::from_ref(it).addr() != outdated).await;
            }
            Ok(snapshot)
        };
        match timeout(self.services.scan_timeout + 2 * PARTIAL_DELAY, fresh).await {
            Ok(fresh) => fresh,
            Err(_) => self.current().await,
        }
    }

    /// As [`Self::when`], for what comes about unless a file system hangs.
    pub(crate) async fn in_time(
        &self,
        wanted: impl FnMut(&Snapshot) -> bool,
    ) -> Result<Arc<Snapshot>, Stalled> {
        let limit = 2 * self.services.scan_timeout + PATIENCE;
        timeout(limit, self.when(wanted)).await.map_err(|_| Stalled)
    }

    /// The first snapshot under the config in force, from the current one on, that is `wanted`.
    pub(crate) async fn when(&self, mut wanted: impl FnMut(&Snapshot) -> bool) -> Arc<Snapshot> {
        let mut configs = self.configs.clone();
        // Whoever waits when the gateway stops is dropped.
        while !self.services.closed.is_cancelled() {
            let config = configs.borrow_and_update().clone();
            let (mut feed, mut news) = (self.feed(&config), News::default());
            let snapshot = match feed.as_mut().map(|it| it.published.borrow_and_update().clone()) {
                None => Some(Snapshot::of_no_role().into()),
                Some(published) if published.shared.is_under(&config) => {
                    let mut snapshot = published.seen_from(self.own_worktree.as_deref()).await;
                    if !snapshot.subjects.servers.is_empty() {
                        let patience = self.services.scan_timeout / 2;
                        (snapshot, news) =
                            Box::pin(snapshot.seen_by(&self.subject, patience)).await;
                    }
                    Some(snapshot)
                }
                // It may hold what the config has just taken away.
                Some(_) => None,
            };
            if let Some(snapshot) = snapshot.filter(|snapshot| wanted(snapshot)) {
                return snapshot;
            }
            tokio::select! {
                Ok(()) = configs.changed() => {}
                Some(_) = async { Some(feed.as_mut()?.published.changed().await) } => {}
                () = news.arrived() => {}
            }
        }
        std::future::pending().await
    }

    /// Starts the role's updater if it has none. `None` if `config` lacks the role.
    pub(super) fn feed(&self, config: &Config) -> Option<Feed> {
        config.tenant_role(&self.tenant_role)?;
        let mut feeds = lock(&self.feeds);
        if let Some(feed) = feeds.get(&self.tenant_role).filter(|feed| !feed.is_closed()) {
            return Some(feed.clone());
        }
        let (feed, run) =
            updater::start(self.tenant_role.clone(), self.configs.clone(), &self.services);
        let all = self.feeds.clone();
        tokio::spawn(self.services.closed.clone().run_until_cancelled_owned(async move {
            run.await;
            lock(&all).retain(|_, feed| !feed.is_closed());
        }));
        feeds.insert(self.tenant_role.clone(), feed.clone());
        Some(feed)
    }
}
