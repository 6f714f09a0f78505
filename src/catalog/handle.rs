//! A caller's way to the snapshots of its role.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use super::updater::{self, PARTIAL_DELAY};
use super::{Services, Snapshot, Stage};
use crate::config::Config;
use crate::model::TenantRole;

#[derive(Clone)]
pub(crate) struct SnapshotHandle {
    snapshots: watch::Receiver<Arc<Snapshot>>,
    look_now: Arc<Notify>,
    scan_timeout: Duration,
    own_worktree: Option<PathBuf>,
}

impl SnapshotHandle {
    pub(super) fn start(
        tenant_role: TenantRole,
        config: watch::Receiver<Arc<Config>>,
        services: &Services,
    ) -> Self {
        let look_now = Arc::<Notify>::default();
        let snapshots = updater::start(tenant_role, config, services, look_now.clone());
        Self { snapshots, look_now, scan_timeout: services.scan_timeout, own_worktree: None }
    }

    pub(super) fn seen_from(&self, own_worktree: Option<&Path>) -> Self {
        Self { own_worktree: own_worktree.map(Into::into), ..self.clone() }
    }

    /// What is known now, which before the first scan is over may be nothing.
    pub(crate) fn current(&self) -> Arc<Snapshot> {
        let shared = self.snapshots.borrow().clone();
        shared.in_worktree(self.own_worktree.as_deref())
    }

    /// Waits for the first scan, since several clients list tools only once.
    pub(crate) async fn settled(&self) -> Arc<Snapshot> {
        self.when(|snapshot| snapshot.stage >= Stage::Settled).await
    }

    /// Waits for every scan and for each server's first start, however many hang.
    pub(crate) async fn complete(&self) -> Arc<Snapshot> {
        self.when(|snapshot| snapshot.stage == Stage::Complete).await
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
        loop {
            let shared = snapshots.borrow_and_update().clone();
            let snapshot = shared.in_worktree(self.own_worktree.as_deref());
            if wanted(&snapshot) {
                return snapshot;
            }
            if snapshots.changed().await.is_err() {
                // The gateway is stopping, and will drop whoever waits here.
                return std::future::pending().await;
            }
        }
    }
}
