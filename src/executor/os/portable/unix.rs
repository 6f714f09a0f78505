//! A worker's tree is a process group. A keeper leads it, and kills it should the gateway die.

use std::io;
use std::process::{ExitCode, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::process::{Child, Command};

use super::own_command;
use crate::executor::os::KEEPER_COMMAND;

/// Dropping it kills every member.
pub(super) struct Group {
    /// Never waited for, so that the group's id cannot pass to another process.
    keeper: Child,
    /// `None` once the members may stay.
    id: Option<Pid>,
}

impl Group {
    pub(super) fn spawn(mut command: Command) -> io::Result<(Self, Child)> {
        let mut keeper = own_command(KEEPER_COMMAND)?;
        keeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let keeper = keeper.spawn()?;
        let id = keeper.id().ok_or(io::ErrorKind::NotFound)?.cast_signed();
        let group = Self { keeper, id: Some(Pid::from_raw(id)) };
        Ok((group, command.process_group(id).spawn()?))
    }

    /// Lets the members outlive this, and the gateway.
    pub(super) fn release(mut self) {
        self.id = None;
        // Before its input closes, which it would take for the gateway's end.
        let _ = self.keeper.start_kill();
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // It fails only when no member is alive.
        let _ = self.id.map(|id| killpg(id, Signal::SIGKILL));
    }
}

/// Waits for the gateway's end, and then kills the group that this process leads.
pub(crate) fn run_keeper() -> ExitCode {
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    let _ = killpg(Pid::this(), Signal::SIGKILL);
    ExitCode::FAILURE
}

/// Puts a helper beyond the reach of the terminal's Ctrl-C.
pub(super) fn detach(command: &mut Command) {
    command.process_group(0).current_dir("/");
}
