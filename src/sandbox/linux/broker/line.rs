//! The gateway's end of a filter's listener, and its way back to the keeper.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use nix::poll::PollTimeout;
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::sync::Mutex;
use tokio::time::sleep;

use crate::sandbox::linux::listener::{self, Waiting};
use crate::sandbox::linux::notification::Notification;
use crate::sys::os;

const RETRY_AFTER: Duration = Duration::from_millis(100);

/// Dropping it leaves all further calls to the keeper, which makes no IP socket.
pub(super) struct Line {
    listener: AsyncFd<Arc<OwnedFd>>,
    keeper: Mutex<UnixStream>,
}

impl Line {
    /// `None` if the keeper's child never started.
    pub(super) async fn from(keeper: std::os::unix::net::UnixStream) -> io::Result<Option<Self>> {
        keeper.set_nonblocking(true)?;
        let keeper = UnixStream::from_std(keeper)?;
        let sent = loop {
            match keeper.async_io(Interest::READABLE, || os::peek_descriptor(&keeper)).await {
                // To give up would leave a fork server with no network for as long as it lasts.
                Err(error) if error.kind() == io::ErrorKind::QuotaExceeded => {
                    sleep(RETRY_AFTER).await
                }
                sent => break sent?,
            }
        };
        let Some(listener) = sent else { return Ok(None) };
        // SAFETY: an owned descriptor stays open, and the same, for as long as it is held.
        let listener =
            unsafe { AsyncFd::register_with_interest(listener.into(), Interest::READABLE) }?;
        Ok(Some(Self { listener, keeper: keeper.into() }))
    }

    /// `None` once no process is left under the filter.
    pub(super) async fn next(&self) -> io::Result<Option<Notification>> {
        loop {
            let mut ready = self.listener.readable().await?;
            match listener::waiting(self.listener.get_ref(), PollTimeout::ZERO) {
                Waiting::NothingEver => return Ok(None),
                Waiting::Nothing => ready.clear_ready(),
                Waiting::Call => {
                    if let Some(call) = Notification::receive(self.listener.get_ref())? {
                        return Ok(Some(call));
                    }
                }
            }
        }
    }

    pub(super) async fn pass_to_keeper(&self, call: Notification) {
        if self.keeper.lock().await.write_all(&call.pack()).await.is_ok() {
            call.leave();
        }
    }
}
