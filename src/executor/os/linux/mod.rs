//! On Linux every worker stands beneath a keeper, which ends whatever the worker leaves behind.
//!
//! ```text
//! gateway ─┬─ keeper ── fork server ─┬─ worker ── its children
//!          │                         └─ spare
//!          └─ keeper ── started worker ── its children
//! ```

mod attached;
mod descendants;
mod fork_server;
mod keeper;
mod keeper_handle;
mod memory;
mod protocol;
mod signals;
mod tree;

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

pub(in crate::executor) use tokio::net::unix::pipe::Receiver as Stderr;
pub(in crate::executor) use tokio::net::unix::{OwnedReadHalf as Output, OwnedWriteHalf as Input};

pub(in crate::executor) use self::attached::Attached;
pub(crate) use self::attached::Standby;
pub(in crate::executor) use self::fork_server::ForkServer;
pub(crate) use self::keeper::run as run_keeper;
use self::keeper_handle::Keeper;
pub(in crate::executor) use self::keeper_handle::all_ended;
pub(in crate::executor) use self::memory::memory_beneath;
pub(crate) use self::signals::exit_like;
pub(in crate::executor) use self::tree::Tree;
use super::{Kind, Launch, Worker};
use crate::sys::os::send_descriptor;

pub(in crate::executor) const CAN_FORK: bool = true;

/// A keeper, as the top of a tree whose memory can be measured.
pub(in crate::executor) type Root = nix::unistd::Pid;

pub(in crate::executor) async fn start(launch: &Launch) -> io::Result<Worker> {
    let (ours, theirs) = UnixStream::pair()?;
    let input = (launch.kind == Kind::Server).then(|| send_input(&ours)).transpose()?;
    let (keeper, stderr) = Keeper::start(launch, theirs.into()).await?;
    let mut worker = worker(ours, stderr, Tree::started(keeper))?;
    if let Some(input) = input {
        worker.input = halves(input)?.1;
    }
    Ok(worker)
}

/// Leaves the child's standard input in `channel` for its keeper, and gives the other end.
fn send_input(channel: &UnixStream) -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    send_descriptor(channel, Some(theirs.as_fd())).map(|()| ours)
}

impl ForkServer {
    /// Asks for a worker without waiting for it. The server first loads `imports`.
    pub(in crate::executor) async fn fork(
        self: &Arc<Self>,
        imports: &[String],
        rehearses: bool,
    ) -> io::Result<Worker> {
        let (channel, stderr, reports) = self.order_worker(imports, rehearses).await?;
        worker(channel, stderr, Tree::forked(self.clone(), reports))
    }
}

fn worker(channel: UnixStream, stderr: Stderr, tree: Tree) -> io::Result<Worker> {
    let (output, input) = halves(channel)?;
    Ok(Worker { input, output, stderr, tree })
}

fn halves(channel: UnixStream) -> io::Result<(Output, Input)> {
    channel.set_nonblocking(true)?;
    Ok(tokio::net::UnixStream::from_std(channel)?.into_split())
}

/// A pipe whose reading end is ours, and whose writing end blocks as programs expect.
fn pipe_from_child() -> io::Result<(tokio::net::unix::pipe::Receiver, io::PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    Ok((Stderr::from_owned_fd(reader.into())?, writer))
}

/// A hidden subcommand of this binary.
pub(super) fn own_command(subcommand: &str) -> io::Result<tokio::process::Command> {
    let mut command = tokio::process::Command::new(own_program()?);
    command.arg0("rappmcp").arg(subcommand).env_clear().current_dir("/");
    Ok(command)
}

pub(super) fn into_stdio(printed: Stderr) -> io::Result<std::process::Stdio> {
    printed.into_blocking_fd().map(Into::into)
}

/// Unlike the binary's path, this still names the running version after an upgrade.
pub(in crate::executor) fn own_program() -> io::Result<std::path::PathBuf> {
    Ok("/proc/self/exe".into())
}
