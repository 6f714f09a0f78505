//! Started interpreters in a process group or a job object, for platforms other than Linux.

use std::io;
use std::process::{ExitCode, ExitStatus, Stdio};
use std::sync::Arc;

use process_wrap::tokio::{ChildWrapper, CommandWrap};
pub(in crate::executor) use tokio::process::{
    ChildStderr as Stderr, ChildStdin as Input, ChildStdout as Output,
};

use super::{Launch, Worker};
use crate::executor::Confinement;

/// Forking without exec is unsafe on macOS and absent on Windows.
pub(in crate::executor) const CAN_FORK: bool = false;

pub(in crate::executor) enum ForkServer {}

impl ForkServer {
    pub(in crate::executor) async fn start(_: &Launch, _: &[Vec<u8>]) -> io::Result<Arc<Self>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(in crate::executor) async fn fork(self: &Arc<Self>, _: &[String]) -> io::Result<Worker> {
        match **self {}
    }
}

pub(in crate::executor) async fn start(launch: &Launch) -> io::Result<Worker> {
    let mut command = tokio::process::Command::from(launch.command());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut command = CommandWrap::from(command);
    #[cfg(unix)]
    command.wrap(process_wrap::tokio::ProcessGroup::leader());
    #[cfg(windows)]
    command.wrap(process_wrap::tokio::JobObject);
    let mut child = command.spawn()?;
    let streams = (child.stdin().take(), child.stdout().take(), child.stderr().take());
    let (Some(input), Some(output), Some(stderr)) = streams else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    let tree = Tree { child, background: launch.envelope.background, exited: false };
    Ok(Worker { input, output, stderr, tree })
}

pub(in crate::executor) struct Tree {
    child: Box<dyn ChildWrapper>,
    background: bool,
    exited: bool,
}

impl Tree {
    pub(in crate::executor) async fn born(&mut self) -> io::Result<()> {
        Ok(())
    }

    pub(in crate::executor) async fn exited(&mut self) -> Option<ExitStatus> {
        // The wrapper's own `wait` would wait for the whole group.
        let status = self.child.inner_mut().wait().await.ok();
        self.exited = true;
        status
    }

    pub(in crate::executor) async fn end(mut self) {
        if !(self.background && self.exited) {
            // It fails only when the group is already empty.
            let _ = self.child.start_kill();
            self.exited().await;
        }
    }
}

/// Spares exit when their input closes, and each job has ended its own tree.
pub(in crate::executor) async fn all_ended() {}

pub(crate) fn run_keeper() -> ExitCode {
    eprintln!("rappmcp: the keeper runs on Linux only");
    ExitCode::FAILURE
}

/// A hidden subcommand of this binary.
pub(super) fn own_command(subcommand: &str) -> io::Result<tokio::process::Command> {
    let mut command = tokio::process::Command::new(own_program()?);
    command.arg(subcommand);
    Ok(command)
}

pub(super) fn into_stdio(printed: Stderr) -> io::Result<Stdio> {
    printed.try_into()
}

pub(in crate::executor) fn own_program() -> io::Result<std::path::PathBuf> {
    std::env::current_exe()
}

pub(in crate::executor) fn ruleset_descriptor(_: &Confinement) -> Option<i32> {
    None
}

/// Roles are filtered here, but not confined.
pub(crate) fn gaps(confinement: &Confinement) -> Vec<String> {
    let gap = "any limit on files, network or memory: the sandbox needs Linux";
    (*confinement != Confinement::default()).then(|| gap.to_owned()).into_iter().collect()
}

/// The system's own limit stands.
pub(crate) fn allow_many_connections() {}

/// The system's own timers decide.
pub(crate) fn drop_when_stalled(_: &tokio::net::TcpStream, _: std::time::Duration) {}

pub(crate) fn refuse_new_connections(_: &tokio::net::TcpListener) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}
