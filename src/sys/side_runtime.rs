//! A thread with a runtime of its own, for tasks that work on strangers' bytes and must hold up no
//! one else.

use std::time::Duration;
use std::{io, thread};

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::os::IDLE_THREAD;

/// For its tasks to take leave of their peers.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// The thread ends soon after this is dropped.
pub(crate) struct SideRuntime {
    handle: Handle,
    _stop: oneshot::Sender<()>,
}

impl SideRuntime {
    pub(crate) fn start() -> io::Result<Self> {
        let (stop, stopped) = oneshot::channel();
        let runtime =
            Builder::new_current_thread().enable_all().thread_keep_alive(IDLE_THREAD).build()?;
        let (handle, (hand_over, handed)) = (runtime.handle().clone(), std::sync::mpsc::channel());
        let started = thread::Builder::new().spawn(move || {
            let Ok::<tokio::runtime::Runtime, _>(runtime) = handed.recv() else { return };
            runtime.block_on(async {
                let _ = stopped.await;
                tokio::time::sleep(LAST_WORDS).await;
            });
            runtime.shutdown_background();
        });
        // Dropping a runtime within another panics, so a failed start must not take it along.
        if let Err(unsent) = hand_over.send(runtime) {
            unsent.0.shutdown_background();
        }
        started.map(|_| Self { handle, _stop: stop })
    }

    /// The tasks that `future` starts stay on that thread.
    pub(crate) fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        self.handle.spawn(future)
    }
}
