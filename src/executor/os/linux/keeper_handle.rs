//! The gateway's end of a keeper, and its fallback for when a keeper is killed.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use nix::sys::prctl;
use nix::sys::socket::{MsgFlags, Shutdown, send, shutdown};
use nix::unistd::{Pid, getsid};
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio_util::task::TaskTracker;

use super::{Stderr, descendants, own_command, pipe_from_child};
use crate::executor::os::{KEEPER_COMMAND, Launch};
use crate::sandbox::linux;
use crate::sys::os::is_out_of_descriptors;
use crate::sys::sync::lock;

/// Running out of descriptors passes only when others are closed.
const SWEEP_RETRY: Duration = Duration::from_millis(50);

// Parentage belongs to the process as a whole, so these do too.
static LIVE_KEEPERS: Mutex<BTreeSet<Pid>> = Mutex::new(BTreeSet::new());
static AWAITED_KEEPERS: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

/// Dropping it ends the keeper's child and all beneath it.
pub(super) struct Keeper {
    control: UnixStream,
}

impl Keeper {
    /// `channel` becomes the child's standard input and output.
    pub(super) async fn start(launch: &Launch, channel: OwnedFd) -> io::Result<(Self, Stderr)> {
        prctl::set_child_subreaper(true)?;
        let (control, their_control) = std::os::unix::net::UnixStream::pair()?;
        let (stderr, their_stderr) = pipe_from_child()?;
        let mut command = own_command(KEEPER_COMMAND)?;
        command.stdin(OwnedFd::from(their_control)).stdout(channel).stderr(their_stderr);
        let (child, pid) = spawn_registered(command)?;
        if launch.spec.background {
            // It stays for as long as a helper does.
            tokio::spawn(supervise(child, pid));
        } else {
            AWAITED_KEEPERS.spawn(supervise(child, pid));
        }

        control.set_nonblocking(true)?;
        let mut control = UnixStream::from_std(control)?;
        control
            .write_all(format!("{}\n", serde_json::to_string(&(launch, *linux::ABI))?).as_bytes())
            .await?;
        Ok((Self { control }, stderr))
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

/// Holds the lock throughout, so that a sweep cannot take the new keeper for a stray.
fn spawn_registered(mut command: Command) -> io::Result<(Child, Pid)> {
    let mut live = live_keepers();
    let child = command.spawn()?;
    let pid = Pid::from_raw(child.id().ok_or(io::ErrorKind::NotFound)?.cast_signed());
    live.insert(pid);
    Ok((child, pid))
}

async fn supervise(mut keeper: Child, pid: Pid) {
    let clean = keeper.wait().await.is_ok_and(|status| status.success());
    live_keepers().remove(&pid);
    while !clean
        && let Ok(Err(error)) = tokio::task::spawn_blocking(sweep_strays).await
        && is_out_of_descriptors(&error)
    {
        tokio::time::sleep(SWEEP_RETRY).await;
    }
}

fn sweep_strays() -> io::Result<()> {
    // What a keeper held is in another session; children of the gateway's own are not.
    let (live, our_session) = (live_keepers(), getsid(None));
    descendants::sweep(|pid| !live.contains(&pid) && getsid(Some(pid)) != our_session)
}
