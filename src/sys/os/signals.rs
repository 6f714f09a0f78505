//! The signals that the gateway acts on, or tells apart.

use std::io;
use std::process::ExitStatus;

#[cfg(unix)]
use nix::sys::signal::{SIGKILL, SIGTERM, SigSet};
#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};

/// Ctrl-C and SIGTERM. On Windows: Ctrl-C, Ctrl-Break and the closing of the console.
pub(crate) struct Stops {
    #[cfg(unix)]
    sources: (Signal, Signal),
    #[cfg(windows)]
    sources: (CtrlC, CtrlBreak, CtrlClose),
}

impl Stops {
    pub(crate) fn listen() -> io::Result<Self> {
        Ok(Self {
            #[cfg(unix)]
            sources: (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?),
            #[cfg(windows)]
            sources: (ctrl_c()?, ctrl_break()?, ctrl_close()?),
        })
    }

    pub(crate) async fn next(&mut self) {
        #[cfg(unix)]
        let closed = std::future::pending::<()>();
        #[cfg(windows)]
        let closed = self.sources.2.recv();
        tokio::select! {
            _ = self.sources.0.recv() => {}
            _ = self.sources.1.recv() => {}
            _ = closed => {}
        }
    }
}

/// Until this is dropped, a process of one thread outlives a SIGTERM, for as long as its grace lasts.
#[must_use]
pub(crate) struct Finishing(());

pub(crate) fn defer_termination() -> Finishing {
    #[cfg(unix)]
    let _ = SigSet::from(SIGTERM).thread_block();
    Finishing(())
}

impl Drop for Finishing {
    fn drop(&mut self) {
        #[cfg(unix)]
        let _ = SigSet::from(SIGTERM).thread_unblock();
    }
}

/// SIGHUP, where there is such a thing.
pub(crate) struct Hangups(#[cfg(unix)] Signal);

impl Hangups {
    pub(crate) fn listen() -> io::Result<Self> {
        Ok(Self(
            #[cfg(unix)]
            signal(SignalKind::hangup())?,
        ))
    }

    pub(crate) async fn next(&mut self) {
        #[cfg(unix)]
        if self.0.recv().await.is_some() {
            return;
        }
        std::future::pending().await
    }
}

/// Whether a process was told to end. Other signals, such as an abort's, are its own doing.
#[cfg(unix)]
pub(crate) fn was_killed(status: ExitStatus) -> bool {
    use std::os::unix::process::ExitStatusExt;

    [SIGKILL, SIGTERM].into_iter().any(|it| status.signal() == Some(it as i32))
}

#[cfg(windows)]
pub(crate) fn was_killed(_: ExitStatus) -> bool {
    false
}
