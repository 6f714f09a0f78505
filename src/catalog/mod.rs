//! A current [`Snapshot`] for each tenant and role, built on first use. Knows nothing of tokens.

mod envelope;
mod reload;
mod scans;
mod shelf;
mod snapshot;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub(crate) use self::shelf::Shelf;
pub(crate) use self::snapshot::{Snapshot, Terms};
use crate::config::{Config, Loader, Seat};
use crate::executor::Executor;
use crate::watcher::Watcher;

/// What every shelf works with.
#[derive(Clone)]
struct Services {
    executor: Arc<Executor>,
    watcher: Arc<Watcher>,
    scan_timeout: Duration,
    closed: CancellationToken,
}

pub(crate) struct Catalog {
    services: Services,
    config: watch::Sender<Arc<Config>>,
    /// At most one for each seat that a config has defined.
    shelves: Mutex<HashMap<Seat, Shelf>>,
}

impl Catalog {
    pub(crate) fn new(
        config: Config,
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
            config: watch::Sender::new(Arc::new(config)),
            shelves: Mutex::default(),
        }
    }

    pub(crate) fn config(&self) -> Arc<Config> {
        self.config.borrow().clone()
    }

    /// Loads the config again whenever its files change, and on SIGHUP.
    pub(crate) fn keep_reloading(&self, loader: Loader) -> std::io::Result<()> {
        let reload = reload::start(loader, self.config.clone(), &self.services)?;
        tokio::spawn(self.services.closed.clone().run_until_cancelled_owned(reload));
        Ok(())
    }

    pub(crate) fn shelf(&self, seat: &Seat) -> Shelf {
        let mut shelves = self.shelves.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(shelf) = shelves.get(seat) {
            return shelf.clone();
        }
        let shelf = Shelf::start(seat.clone(), self.config.subscribe(), self.services.clone());
        shelves.insert(seat.clone(), shelf.clone());
        shelf
    }

    /// Stops watching, and cancels the scans that still run.
    pub(crate) fn close(&self) {
        self.services.closed.cancel();
    }
}
