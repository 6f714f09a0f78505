//! A command on this process's own terminal and in its job, so that the terminal itself resizes,
//! interrupts and stops it.

use std::fs::File;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::libc;
use nix::sys::signal::{SigSet, SigmaskHow, Signal, killpg};
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, tcgetpgrp, tcsetpgrp};
use tokio::sync::watch;

use super::Keeper;
use super::keeper_handle::Unbriefed;
use super::protocol::{Order, Report};
use super::signals::{self, Relay};
use crate::executor::WorkerError;
use crate::executor::os::Launch;
use crate::model::Secrets;
use crate::sandbox::{Attendance, Observed};

/// The command's keeper, which starts while the command's role is worked out.
pub(crate) struct Standby(io::Result<Unbriefed>);

impl Standby {
    pub(crate) fn start() -> Self {
        Self(Unbriefed::attached())
    }
}

pub(in crate::executor) struct Attached {
    keeper: Keeper,
    relay: Relay,
    /// With its settings at the start, if the job had it then.
    terminal: Option<(File, Termios)>,
    pub(in crate::executor) observed: Observed,
}

impl Attached {
    pub(in crate::executor) async fn start(standby: Standby, launch: &Launch) -> io::Result<Self> {
        let terminal = File::open("/dev/tty").ok().filter(|it| tcgetpgrp(it) == Ok(getpgrp()));
        let terminal = terminal.and_then(|file| tcgetattr(&file).ok().map(|it| (file, it)));
        let (relay, keeper) = (Relay::start()?, standby.0?.brief(launch).await?);
        Ok(Self { keeper, relay, terminal, observed: Observed::default() })
    }

    /// Under a host list, lets it use the network.
    pub(in crate::executor) fn attend(&self, label: &str, secrets: Secrets) -> Option<Attendance> {
        Some(self.keeper.broker.as_ref()?.attend(None, label, watch::channel(secrets).1))
    }

    /// Until it has ended, with all that it started. Safe to cancel.
    pub(in crate::executor) async fn wait(&mut self) -> Result<ExitStatus, WorkerError> {
        let status = loop {
            let report = tokio::select! {
                report = self.keeper.next_report() => report.ok_or(WorkerError::Lost)?,
                signal = self.relay.next() => {
                    self.keeper.order(Order::Signal(signal)).await;
                    continue;
                }
            };
            match report {
                Report::Exited(status) => break ExitStatus::from_raw(status),
                Report::NotStarted(why) => return Err(io::Error::other(why).into()),
                Report::Stopped(signal) => {
                    signals::stop_like(signal);
                    self.keeper.order(Order::Signal(libc::SIGCONT)).await;
                }
                Report::Observed(observed) => self.observed = observed,
                Report::OverLimit { .. } => {}
            }
        };
        if status.signal() == Some(libc::SIGKILL) {
            self.mend_terminal();
        }
        self.keeper.limit_passed_by(None).map_or(Ok(status), |it| Err(WorkerError::OverLimit(it)))
    }

    pub(in crate::executor) async fn kill(&mut self) {
        self.keeper.order(Order::Signal(libc::SIGKILL)).await;
        let _ = self.wait().await;
    }

    /// A killed program leaves the terminal as it had set it, and perhaps with a job that is gone.
    fn mend_terminal(&self) {
        let Some((terminal, settings)) = &self.terminal else { return };
        let is_ours = |job: nix::unistd::Pid| {
            job == getpgrp() || job.as_raw() > 1 && killpg(job, None).is_err()
        };
        if tcgetpgrp(terminal).is_ok_and(is_ours)
            && let Ok(usual) = SigSet::from(Signal::SIGTTOU).thread_swap_mask(SigmaskHow::SIG_BLOCK)
        {
            let _ = tcsetpgrp(terminal, getpgrp());
            let _ = tcsetattr(terminal, SetArg::TCSANOW, settings);
            let _ = usual.thread_set_mask();
        }
    }
}
