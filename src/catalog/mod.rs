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

pub(crate) use self::handle::Shelf;
pub(crate) use self::snapshot::{Snapshot, Stage};
use crate::config::{Config, Loader};
use crate::executor::Executor;
use crate::model::Seat;
use crate::model::names::RoleName;
use crate::sandbox::Envelope;
use crate::sandbox::{Terms, grant_audit};
use crate::sys::sync::lock;
use crate::sys::watcher::Watcher;

/// What every shelf works with.
#[derive(Clone)]
struct Services {
    executor: Arc<Executor>,
    watcher: Arc<Watcher>,
    scan_timeout: Duration,
    closed: CancellationToken,
}

/// At most one for each seat that a config has defined.
type Shelves = Mutex<HashMap<Seat, Shelf>>;

pub(crate) struct Catalog {
    services: Services,
    config: watch::Sender<Arc<Config>>,
    shelves: Arc<Shelves>,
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
            shelves: Arc::default(),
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

    pub(crate) fn shelf(&self, seat: &Seat, own_worktree: Option<&Path>) -> Shelf {
        let mut shelves = lock(&self.shelves);
        let start = || Shelf::start(seat.clone(), self.config.subscribe(), &self.services);
        shelves.entry(seat.clone()).or_insert_with(start).seen_from(own_worktree)
    }

    /// Must see each envelope that a caller's own worktree leads to, before anything runs in it.
    pub(crate) fn note_grants(&self, terms: &Terms, envelope: &Envelope) {
        if grant_audit::can_write_config(&terms.config, envelope) {
            self.config_writer.get_or_init(|| terms.seat.role.clone());
        }
    }

    /// Stops watching, and cancels the scans that still run.
    pub(crate) fn close(&self) {
        self.services.closed.cancel();
    }
}
