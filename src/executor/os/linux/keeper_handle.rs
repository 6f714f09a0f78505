//! The gateway's end of a keeper, and its fallback for when a keeper is killed.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError, RwLock};
use std::time::Duration;

use nix::sys::prctl;
use nix::sys::socket::{MsgFlags, Shutdown, send, shutdown};
use nix::unistd::{Pid, getsid};
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::task::spawn_blocking;
use tokio_util::task::TaskTracker;

use super::{Stderr, descendants, own_command, pipe_from_child};
use crate::executor::os::{KEEPER_COMMAND, Launch};
use crate::sandbox::linux::{self, Broker, Enrolment};
use crate::sys::lane::finished;
use crate::sys::os::{is_out_of_descriptors, send_descriptor};
use crate::sys::sync::lock;

/// Running out of descriptors passes only when others are closed.
const SWEEP_RETRY: Duration = Duration::from_millis(50);

// Parentage belongs to the process as a whole, so these do too.
static LIVE_KEEPERS: Mutex<BTreeSet<Pid>> = Mutex::new(BTreeSet::new());
/// Held until a new keeper is listed, so that a sweep cannot take it for a stray.
static STARTING: RwLock<()> = RwLock::new(());
static AWAITED_KEEPERS: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

/// Dropping it ends the keeper's child and all beneath it.
pub(super) struct Keeper {
    control: UnixStream,
    /// Set under a host list.
    pub(super) broker: Option<Broker>,
}

impl Keeper {
    /// `channel` becomes the child's standard input and output.
    pub(super) async fn start(launch: &Launch, channel: OwnedFd) -> io::Result<(Self, Stderr)> {
        prctl::set_child_subreaper(true)?;
        let (control, their_control) = std::os::unix::net::UnixStream::pair()?;
        // A server may connect as soon as it starts.
        let (broker, enrolment) = Broker::start(&launch.spec, launch.separate_input).await?.unzip();
        let (to_broker, variables) =
            enrolment.map(|Enrolment { channel, variables }| (channel, variables)).unzip();
        send_descriptor(&control, to_broker.as_ref().map(AsFd::as_fd))?;
        let (stderr, their_stderr) = pipe_from_child()?;
        let mut command = own_command(KEEPER_COMMAND)?;
        command.stdin(OwnedFd::from(their_control)).stdout(channel).stderr(their_stderr);
        let background = launch.spec.background;
        // Starting a program waits for the disk.
        finished(spawn_blocking(move || spawn_supervised(command, background))).await?;

        control.set_nonblocking(true)?;
        let mut control = UnixStream::from_std(control)?;
        let line = serde_json::to_string(&(launch, *linux::ABI, variables.unwrap_or_default()))?;
        control.write_all(format!("{line}\n").as_bytes()).await?;
        Ok((Self { control, broker }, stderr))
    }

    pub(super) async fn order(&self, order: i32) {
        let (socket, order) = (self.control.as_raw_fd(), order.to_ne_bytes());
        let write = || Ok(send(socket, &order, MsgFlags::MSG_NOSIGNAL)?);
        // A keeper that is gone has nothing left to kill.
        let _ = self.control.async_io(Interest::WRITABLE, write).await;
    }

    /// Ends the child and all beneath it now, although others still hold this handle.
    pub(super) fn dismiss(&self) {
        let _ = shutdown(self.control.as_raw_fd(), Shutdown::Write);
    }

    /// The child's wait status, or `None` if the keeper ended first.
    pub(super) async fn child_status(&self) -> Option<i32> {
        let mut status = [0; 4];
        loop {
            self.control.readable().await.ok()?;
            match self.control.try_read(&mut status) {
                Ok(4) => return Some(i32::from_ne_bytes(status)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                _ => return None,
            }
        }
    }
}

pub(in crate::executor) async fn all_ended() {
    AWAITED_KEEPERS.close();
    AWAITED_KEEPERS.wait().await;
}

fn live_keepers() -> MutexGuard<'static, BTreeSet<Pid>> {
    lock(&LIVE_KEEPERS)
}

fn spawn_supervised(mut command: Command, background: bool) -> io::Result<()> {
    let starting = STARTING.read().unwrap_or_else(PoisonError::into_inner);
    let child = command.spawn()?;
    let pid = Pid::from_raw(child.id().ok_or(io::ErrorKind::NotFound)?.cast_signed());
    live_keepers().insert(pid);
    drop(starting);
    if background {
        // It stays for as long as a helper does.
        tokio::spawn(supervise(child, pid));
    } else {
        AWAITED_KEEPERS.spawn(supervise(child, pid));
    }
    Ok(())
}

async fn supervise(mut keeper: Child, pid: Pid) {
    let clean = keeper.wait().await.is_ok_and(|status| status.success());
    live_keepers().remove(&pid);
    while !clean
        && let Ok(Err(error)) = spawn_blocking(sweep_strays).await
        && is_out_of_descriptors(&error)
    {
        tokio::time::sleep(SWEEP_RETRY).await;
    }
}

fn sweep_strays() -> io::Result<()> {
    // Two sweeps could each reap the same pid, the second time another process's.
    static SWEEPING: Mutex<()> = Mutex::new(());

    let (_sweeping, our_session) = (lock(&SWEEPING), getsid(None));
    descendants::sweep(|pid| {
        let _no_start = STARTING.write().unwrap_or_else(PoisonError::into_inner);
        // What a keeper held is in another session; children of the gateway's own are not.
        !live_keepers().contains(&pid) && getsid(Some(pid)).is_ok_and(|it| Ok(it) != our_session)
    })
}
