//! Started interpreters in a process group or a job object, for platforms other than Linux.

mod attached;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
#[allow(unsafe_code)]
mod windows;

use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;

use tokio::process::{Child, Command};
pub(in crate::executor) use tokio::process::{
    ChildStderr as Stderr, ChildStdin as Input, ChildStdout as Output,
};
use tokio::sync::watch;

pub(in crate::executor) use self::attached::Attached;
pub(crate) use self::attached::{Standby, exit_like};
use self::family::Group;
pub(crate) use self::family::run_keeper;
#[cfg(unix)]
use self::unix as family;
#[cfg(windows)]
use self::windows as family;
use super::{Launch, Worker};
use crate::model::{Secrets, TreeLimit};
use crate::sandbox::Attendance;
use crate::sys::lane::Lane;

/// Forking without exec is unsafe on macOS and absent on Windows.
pub(in crate::executor) const CAN_FORK: bool = false;

pub(in crate::executor) enum ForkServer {}

impl ForkServer {
    pub(in crate::executor) async fn start(
        _: &Launch,
        _: &[Vec<u8>],
        _: &Secrets,
        _: bool,
    ) -> io::Result<Arc<Self>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(in crate::executor) async fn fork(
        self: &Arc<Self>,
        _: &[String],
        _: bool,
    ) -> io::Result<Worker> {
        match **self {}
    }

    pub(in crate::executor) fn root(&self) -> Root {
        match *self {}
    }
}

/// No memory is measured here.
pub(in crate::executor) type Root = std::convert::Infallible;

pub(in crate::executor) fn memory_beneath(_: &[Root]) -> Option<u64> {
    None
}

pub(in crate::executor) async fn start(launch: &Launch) -> io::Result<Worker> {
    let mut command = Command::from(launch.command());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let lane = Lane::of(launch.spec.tenant.as_str());
    let (group, mut child) = lane.run(|| Group::spawn(command)).await??;
    let streams = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (Some(input), Some(output), Some(stderr)) = streams else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    let tree = Tree { group, child, background: launch.spec.background };
    Ok(Worker { input, output, stderr, tree })
}

/// Dropping it kills the worker and its group.
pub(in crate::executor) struct Tree {
    group: Group,
    child: Child,
    background: bool,
}

impl Tree {
    pub(in crate::executor) async fn born(&mut self) -> io::Result<()> {
        Ok(())
    }

    pub(in crate::executor) fn attend(
        &self,
        _: &str,
        _: impl FnOnce() -> watch::Receiver<Secrets>,
    ) -> Option<Attendance> {
        None
    }

    pub(in crate::executor) fn limit_passed(&self) -> Option<TreeLimit> {
        None
    }

    pub(in crate::executor) fn root(&self) -> Option<Root> {
        None
    }

    /// Nothing here tells a stray from the worker. Its group ends with it.
    pub(in crate::executor) async fn sweep(&self) {}

    pub(in crate::executor) async fn exited(&mut self) -> Option<ExitStatus> {
        self.child.wait().await.ok()
    }

    /// Kills the worker and its group if it still runs, and what it left unless that may stay.
    pub(in crate::executor) async fn end(self) {
        let Self { group, mut child, background } = self;
        if background && matches!(child.try_wait(), Ok(Some(_))) {
            return group.release();
        }
        drop(group);
        // The worker may have left its group.
        let _ = child.kill().await;
    }
}

/// Each tree was killed when it was dropped.
pub(in crate::executor) async fn all_ended() {}

/// A hidden subcommand of this binary.
pub(super) fn own_command(subcommand: &str) -> io::Result<Command> {
    let mut command = Command::new(own_program()?);
    family::detach(command.arg(subcommand));
    Ok(command)
}

pub(super) fn into_stdio(printed: Stderr) -> io::Result<Stdio> {
    printed.try_into()
}

pub(in crate::executor) fn own_program() -> io::Result<std::path::PathBuf> {
    std::env::current_exe()
}
