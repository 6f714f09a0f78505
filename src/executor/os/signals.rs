//! The signals that the gateway itself acts on.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Ctrl-C and SIGTERM, or the closing of a Windows console.
pub(crate) struct Stops {
    #[cfg(unix)]
    sources: (Signal, Signal),
    #[cfg(windows)]
    sources: (tokio::signal::windows::CtrlC, tokio::signal::windows::CtrlClose),
}

impl Stops {
    pub(crate) fn listen() -> io::Result<Self> {
        Ok(Self {
            #[cfg(unix)]
            sources: (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?),
            #[cfg(windows)]
            sources: (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_close()?),
        })
    }

    pub(crate) async fn next(&mut self) {
        tokio::select! {
            _ = self.sources.0.recv() => {}
            _ = self.sources.1.recv() => {}
        }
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
