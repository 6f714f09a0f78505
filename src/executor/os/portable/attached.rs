//! A command on this process's own terminal, for platforms other than Linux.

use std::io;
use std::process::{ExitCode, ExitStatus};

use tokio::process::{Child, Command};

use crate::executor::WorkerError;
use crate::executor::os::Launch;
use crate::model::Secrets;
use crate::sandbox::{Attendance, Observed};

/// There is no keeper to start ahead.
pub(crate) struct Standby;

impl Standby {
    pub(crate) fn start() -> Self {
        Self
    }
}

pub(in crate::executor) struct Attached {
    child: Child,
    pub(in crate::executor) observed: Observed,
}

impl Attached {
    pub(in crate::executor) async fn start(_: Standby, launch: &Launch) -> io::Result<Self> {
        let child = Command::from(launch.command()).kill_on_drop(true).spawn()?;
        Ok(Self { child, observed: Observed::default() })
    }

    pub(in crate::executor) fn attend(&self, _: &str, _: Secrets) -> Option<Attendance> {
        None
    }

    pub(in crate::executor) async fn wait(&mut self) -> Result<ExitStatus, WorkerError> {
        loop {
            tokio::select! {
                status = self.child.wait() => return Ok(status?),
                // The command gets it too, and decides.
                Ok(()) = tokio::signal::ctrl_c() => {}
            }
        }
    }

    pub(in crate::executor) async fn kill(&mut self) {
        let _ = self.child.kill().await;
    }
}

pub(crate) fn exit_like(status: ExitStatus) -> ExitCode {
    status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, Into::into)
}
