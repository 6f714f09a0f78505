//! Keeps disk I/O and long computing off the runtime, on a few threads for each owner.
//!
//! An owner is usually a tenant. One whose files hang uses up its own threads, and no one else's.

use std::io;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::task::JoinError;
use tokio::time::timeout;

use super::os::cores;
use super::sync::PerKey;

const THREADS: usize = 4;
/// How long a request waits for a file system.
const PATIENCE: Duration = Duration::from_secs(10);
/// Background work that takes longer is probably waiting, not computing, and lets more start.
const BUSY_FOR: Duration = Duration::from_millis(50);

static LANES: PerKey<Turns> = PerKey::new();
/// A reload wakes every role at once, which must not start a thread for each.
static BACKGROUND: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(cores().max(2)));

#[derive(Debug, thiserror::Error)]
#[error("its files did not answer in time; check the file systems that hold them")]
pub(crate) struct Stalled;

impl From<Stalled> for io::Error {
    fn from(stalled: Stalled) -> Self {
        Self::new(io::ErrorKind::TimedOut, stalled)
    }
}

#[derive(Clone)]
pub(crate) struct Lane(Arc<Turns>);

struct Turns {
    blocking: Arc<Semaphore>,
    computing: Arc<Semaphore>,
}

/// It keeps its lane, since a new one would have new turns.
type Turn = (Option<OwnedSemaphorePermit>, Lane);

impl Lane {
    pub(crate) fn of(owner: &str) -> Self {
        Self(LANES.get(owner, || Turns {
            blocking: Semaphore::new(THREADS).into(),
            computing: Semaphore::new(1).into(),
        }))
    }

    /// For work that a request waits for. Work that is given up on keeps its thread until it ends.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Stalled> {
        let done = async { spawn(Some(self.turn(&self.0.blocking).await), work).await };
        timeout(PATIENCE, done).await.map_err(|_| Stalled)
    }

    /// For work that nobody gives up on.
    pub(crate) async fn run_in_background<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let turn = self.turn(&self.0.blocking).await;
        let busy = BACKGROUND.acquire().await;
        busy_for(BUSY_FOR, busy, spawn(Some(turn), work)).await
    }

    /// For work that never waits. An owner has one such thread, so it cannot take every core.
    pub(super) async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        spawn(Some(self.turn(&self.0.computing).await), work).await
    }

    async fn turn(&self, among: &Arc<Semaphore>) -> Turn {
        (among.clone().acquire_owned().await.ok(), self.clone())
    }
}

/// Holds `busy` only until `limit`. Slower work is probably waiting, not computing, and lets more start.
pub(crate) async fn busy_for<T>(
    limit: Duration,
    busy: impl Sized,
    work: impl Future<Output = T>,
) -> T {
    let mut work = std::pin::pin!(work);
    let soon = timeout(limit, &mut work).await;
    drop(busy);
    match soon {
        Ok(outcome) => outcome,
        Err(_slow) => work.await,
    }
}

/// For work that touches no tenant's files, and so needs no lane.
pub(crate) fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> {
    spawn(None, work)
}

fn spawn<T: Send + 'static>(
    turn: Option<Turn>,
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> {
    let (span, (done, outcome)) = (tracing::Span::current(), oneshot::channel());
    // One type for all work, since each type adds a copy of the task machinery to the binary.
    let work: Box<dyn FnOnce() + Send> = Box::new(move || {
        let _turn = turn;
        let _ = done.send(span.in_scope(work));
    });
    let task = tokio::task::spawn_blocking(work);
    async {
        finished(task).await;
        outcome.await.expect("work that has finished has sent its outcome")
    }
}

/// Passes on the task's panic.
pub(crate) async fn finished<T>(task: impl Future<Output = Result<T, JoinError>>) -> T {
    match task.await.map_err(JoinError::try_into_panic) {
        Ok(outcome) => outcome,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop whoever waits here.
        Err(Err(_cancelled)) => std::future::pending().await,
    }
}

#[cfg(test)]
mod tests;
