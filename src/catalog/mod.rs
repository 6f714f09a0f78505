//! A current [`Snapshot`] for each tenant and role, built on first use. Knows nothing of tokens.

mod handle;
mod reload;
mod scans;
mod servers;
mod snapshot;
mod updater;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub(crate) use self::handle::SnapshotHandle;
pub(crate) use self::snapshot::{Snapshot, Stage};
use crate::config::{Config, Loader};
use crate::executor::Executor;
use crate::model::TenantRole;
use crate::model::names::RoleName;
use crate::sandbox::ProcessSpec;
use crate::sandbox::{ResolvedRole, grant_audit};
use crate::sys::sync::lock;
use crate::sys::watcher::Watcher;

/// What every updater works with.
#[derive(Clone)]
struct Services {
    executor: Arc<Executor>,
    watcher: Arc<Watcher>,
    scan_timeout: Duration,
    closed: CancellationToken,
}

/// At most one for each role that a config has defined.
type Handles = Mutex<HashMap<TenantRole, SnapshotHandle>>;

pub(crate) struct Catalog {
    services: Services,
    config: watch::Sender<Arc<Config>>,
    handles: Arc<Handles>,
    /// A role that could write the config from a token's worktree.
    config_writer: Arc<OnceLock<RoleName>>,
}

impl Catalog {
    pub(crate) fn new(
        config: Arc<Config>,
        executor: Arc<Executor>,
        watcher: Arc<Watcher>,
        scan_timeout: Duration,
    ) -> Self {
        Self {
            services: Services {
                executor,
                watcher,
                scan_timeout,
                closed: CancellationToken::new(),
            },
            config: watch::Sender::new(config),
            handles: Arc::default(),
            config_writer: Arc::default(),
        }
    }

    pub(crate) fn config(&self) -> Arc<Config> {
        self.config.borrow().clone()
    }

    pub(crate) fn configs(&self) -> watch::Receiver<Arc<Config>> {
        self.config.subscribe()
    }

    /// Loads the config again whenever its files change, and on SIGHUP.
    pub(crate) fn keep_reloading(&self, loader: Loader) -> std::io::Result<()> {
        let reload = reload::start(loader, self)?;
        tokio::spawn(self.services.closed.clone().run_until_cancelled_owned(reload));
        Ok(())
    }

    pub(crate) fn snapshots(
        &self,
        tenant_role: &TenantRole,
        own_worktree: Option<&Path>,
    ) -> SnapshotHandle {
        let mut handles = lock(&self.handles);
        let start =
            || SnapshotHandle::start(tenant_role.clone(), self.config.subscribe(), &self.services);
        handles.entry(tenant_role.clone()).or_insert_with(start).seen_from(own_worktree)
    }

    /// Must see each process spec that a caller's own worktree leads to, before anything runs in it.
    pub(crate) fn note_grants(&self, resolved: &ResolvedRole, spec: &ProcessSpec) {
        if grant_audit::can_write_config(&resolved.config, spec) {
            self.config_writer.get_or_init(|| resolved.tenant_role.role.clone());
        }
    }

    /// Stops watching, and cancels the scans that still run.
    pub(crate) fn close(&self) {
        self.services.closed.cancel();
    }
}
