//! Decides when a permitted call may start.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MAX_WAITING: usize = 1024;
const MAX_WAIT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Busy {
    #[error("{MAX_WAITING} calls are already waiting. Try again later.")]
    QueueFull,
    #[error("no slot came free in {} s. Try again later, or raise `concurrency`.", MAX_WAIT.as_secs())]
    WaitedTooLong,
}

/// The right to run, given back on drop.
pub(crate) struct Slot {
    _permit: OwnedSemaphorePermit,
}

pub(crate) struct Admission {
    running: Mutex<(usize, Arc<Semaphore>)>,
    waiting: Semaphore,
}

impl Admission {
    pub(crate) fn new() -> Self {
        let running = Mutex::new((0, Arc::new(Semaphore::new(0))));
        Self { running, waiting: Semaphore::new(MAX_WAITING) }
    }

    pub(crate) async fn admit(&self, concurrency: usize) -> Result<Slot, Busy> {
        let slots = {
            let mut running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
            if running.0 != concurrency {
                *running = (concurrency, Arc::new(Semaphore::new(concurrency)));
            }
            running.1.clone()
        };
        let _place = self.waiting.try_acquire().map_err(|_| Busy::QueueFull)?;
        match tokio::time::timeout(MAX_WAIT, slots.acquire_owned()).await {
            Ok(Ok(permit)) => Ok(Slot { _permit: permit }),
            _ => Err(Busy::WaitedTooLong),
        }
    }
}
