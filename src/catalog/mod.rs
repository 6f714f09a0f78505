//! A current [`Snapshot`] for each tenant and role, built on first use. Knows nothing of tokens.

mod commands;
mod departures;
mod handle;
mod library;
mod reload;
mod scans;
mod servers;
mod snapshot;
mod started;
mod subjects;
mod updater;
mod worktrees;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use url::Url;

use self::handle::Feeds;
pub(crate) use self::handle::SnapshotHandle;
pub(crate) use self::reload::ReloadStatus;
pub(crate) use self::snapshot::{Snapshot, Stage};
pub(crate) use self::started::ServerHealth;
use self::started::Started;
use crate::backends::python::cache::ScanStore;
use crate::cluster::CurrentStore;
use crate::config::{Config, Loader};
use crate::executor::Executor;
use crate::model::names::RoleName;
use crate::model::{Subject, TenantRole};
use crate::sandbox::{Personal, ProcessSpec, Purpose, ResolvedRole, grant_audit};
use crate::sys::lane::Stalled;
use crate::sys::sync::lock;
use crate::sys::watcher::Watcher;

/// What every updater works with.
#[derive(Clone)]
struct Services {
    executor: Arc<Executor>,
    watcher: Arc<Watcher>,
    scan_timeout: Duration,
    /// Only a server may list what an earlier one has scanned.
    scan_store: Option<ScanStore>,
    stores: CurrentStore,
    /// Where the gateway serves HTTP, if it does.
    listening_at: Arc<OnceLock<SocketAddr>>,
    started: Arc<Started>,
    closed: CancellationToken,
}

impl Services {
    fn own_url(&self, config: &Config) -> Option<Url> {
        let address = self.listening_at.get()?;
        let on_loopback = || address.ip().is_loopback().then(|| format!("http://{address}/mcp"));
        config.http.public_url.clone().or_else(on_loopback)?.parse().ok()
    }
}

pub(crate) struct Catalog {
    services: Services,
    config: watch::Sender<Arc<Config>>,
    feeds: Arc<Feeds>,
    /// A role that could write the config from a token's worktree.
    config_writer: Arc<OnceLock<RoleName>>,
    reload_status: Arc<Mutex<ReloadStatus>>,
}

impl Catalog {
    pub(crate) fn new(
        config: Arc<Config>,
        executor: Arc<Executor>,
        watcher: Arc<Watcher>,
        scan_timeout: Duration,
        scan_store: Option<ScanStore>,
        stores: CurrentStore,
    ) -> Self {
        executor.limit_pools(config.pool_memory);
        scan_store.iter().for_each(|store| store.offer_to(&config));
        Self {
            services: Services {
                executor,
                watcher,
                scan_timeout,
                scan_store,
                stores,
                listening_at: Arc::default(),
                started: Arc::default(),
                closed: CancellationToken::new(),
            },
            config: watch::Sender::new(config),
            feeds: Arc::default(),
            config_writer: Arc::default(),
            reload_status: Arc::default(),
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

    pub(crate) fn listen_at(&self, address: SocketAddr) {
        self.services.listening_at.get_or_init(|| address);
    }

    /// The gateway's `/mcp`, if it serves HTTP where browsers can reach it.
    pub(crate) fn own_url(&self) -> Option<Url> {
        self.services.own_url(&self.config())
    }

    pub(crate) fn reload_status(&self) -> ReloadStatus {
        lock(&self.reload_status).clone()
    }

    pub(crate) fn server_health(&self) -> Vec<ServerHealth> {
        self.services.started.health(&self.config())
    }

    /// Starts to load the role's tools, if that has not begun.
    pub(crate) fn snapshots(
        &self,
        tenant_role: &TenantRole,
        own_worktree: Option<&Path>,
        subject: Subject,
    ) -> SnapshotHandle {
        let handle = SnapshotHandle {
            services: self.services.clone(),
            configs: self.config.subscribe(),
            feeds: self.feeds.clone(),
            tenant_role: tenant_role.clone(),
            own_worktree: own_worktree.map(Into::into),
            subject,
        };
        handle.feed(&self.config());
        handle
    }

    /// What a call's process is given. A role that could write the config from a caller's own
    /// worktree is noted here, before anything runs in it.
    pub(crate) async fn process_spec(
        &self,
        resolved: &ResolvedRole,
        personal: Personal,
        purpose: Purpose,
    ) -> Result<Arc<ProcessSpec>, Stalled> {
        if personal.is_nothing() && purpose == Purpose::General {
            return Ok(resolved.usual_spec.clone());
        }
        let (lane, resolved) = (resolved.lane(), resolved.clone());
        let writer = self.config_writer.clone();
        let build = move || {
            let spec = resolved.spec(&personal, purpose);
            if personal.worktree.is_some() && grant_audit::can_write_config(&resolved.config, &spec)
            {
                writer.get_or_init(|| resolved.tenant_role.role.clone());
            }
            spec
        };
        lane.run(build).await
    }

    /// Stops watching, and cancels the scans that still run.
    pub(crate) fn close(&self) {
        self.services.closed.cancel();
    }
}
