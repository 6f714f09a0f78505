//! The gateway's end of a keeper, and its fallback for when a keeper is killed.

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::{LazyLock, Mutex, MutexGuard, OnceLock, PoisonError, RwLock};
use std::time::Duration;

use nix::sys::prctl;
use nix::sys::socket::{MsgFlags, Shutdown, recv, send, shutdown};
use nix::unistd::{Pid, getsid};
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::task::spawn_blocking;
use tokio_util::task::TaskTracker;

use super::protocol::{ATTACHED, Brief, Order, Report, joinable_job};
use super::{Stderr, descendants, own_command, pipe_from_child};
use crate::executor::os::{KEEPER_COMMAND, Kind, Launch};
use crate::model::TreeLimit;
use crate::sandbox::linux::{self, Broker, Enrolment};
use crate::sys::lane::blocking;
use crate::sys::os::{is_out_of_descriptors, send_descriptor};
use crate::sys::sync::lock;

/// Running out of descriptors passes only when others are closed.
const SWEEP_RETRY: Duration = Duration::from_millis(50);
/// A worker's report is asked for as soon as it has ended.
const MAX_KEPT_REPORTS: usize = 256;

// Parentage belongs to the process as a whole, so these do too.
static LIVE_KEEPERS: Mutex<BTreeSet<Pid>> = Mutex::new(BTreeSet::new());
/// Held until a new keeper is listed, so that a sweep cannot take it for a stray.
static STARTING: RwLock<()> = RwLock::new(());
/// Set once a keeper shares the gateway's session, to the children that the gateway had before.
static NOT_STRAYS: OnceLock<Vec<Pid>> = OnceLock::new();
static AWAITED_KEEPERS: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

/// Dropping it ends the keeper's child and all beneath it.
pub(super) struct Keeper {
    pub(super) pid: Pid,
    control: UnixStream,
    inbox: Mutex<Inbox>,
    /// Set under a host list.
    pub(super) broker: Option<Broker>,
}

#[derive(Default)]
struct Inbox {
    unread: Vec<u8>,
    limits_passed: VecDeque<(Option<i32>, TreeLimit)>,
}

/// A keeper that has not been told what to start. Dropping it ends the keeper.
pub(super) struct Unbriefed(std::os::unix::net::UnixStream, Pid);

impl Unbriefed {
    /// Its child is to get this process's own streams. Blocks.
    pub(super) fn attached() -> io::Result<Self> {
        NOT_STRAYS.get_or_init(|| descendants::children(Pid::this()));
        let mut command = own_command(KEEPER_COMMAND)?;
        command.arg(ATTACHED);
        // What is sent to the user's job must not stop or end the keeper.
        if joinable_job(Pid::this()).is_some() {
            command.process_group(0);
        }
        Self::start(command, false)
    }

    fn start(mut command: Command, background: bool) -> io::Result<Self> {
        prctl::set_child_subreaper(true)?;
        let (control, their_control) = std::os::unix::net::UnixStream::pair()?;
        command.stdin(OwnedFd::from(their_control));
        Ok(Self(control, spawn_supervised(command, background)?))
    }

    pub(super) async fn brief(self, launch: &Launch) -> io::Result<Keeper> {
        let Self(control, pid) = self;
        // Other people's programs may connect as soon as they start.
        let waits_for_job = matches!(launch.kind, Kind::Server | Kind::Attached);
        let (broker, enrolment) = Broker::start(&launch.spec, waits_for_job).await?.unzip();
        let (to_broker, variables) =
            enrolment.map(|Enrolment { channel, variables }| (channel, variables)).unzip();
        send_descriptor(&control, to_broker.as_ref().map(AsFd::as_fd))?;
        if launch.kind == Kind::Attached {
            send_descriptor(&control, Some(io::stdin().as_fd()))?;
        }
        control.set_nonblocking(true)?;
        let mut control = UnixStream::from_std(control)?;
        let brief = Brief { launch, abi: *linux::ABI, variables: variables.unwrap_or_default() };
        control.write_all((serde_json::to_string(&brief)? + "\n").as_bytes()).await?;
        Ok(Keeper { pid, control, inbox: Mutex::default(), broker })
    }
}

impl Keeper {
    /// `channel` becomes the child's standard input and output.
    pub(super) async fn start(launch: &Launch, channel: OwnedFd) -> io::Result<(Self, Stderr)> {
        let (stderr, their_stderr) = pipe_from_child()?;
        let mut command = own_command(KEEPER_COMMAND)?;
        command.stdout(channel).stderr(their_stderr);
        let background = launch.spec.background;
        // Starting a program waits for the disk.
        let keeper = blocking(move || Unbriefed::start(command, background)).await?;
        Ok((keeper.brief(launch).await?, stderr))
    }

    pub(super) async fn order(&self, order: Order) {
        let (socket, order) = (self.control.as_raw_fd(), order.to_bytes());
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
        loop {
            if let Report::Exited(status) = self.next_report().await? {
                return Some(status);
            }
        }
    }

    /// `None` once the keeper has ended. Safe to cancel.
    pub(super) async fn next_report(&self) -> Option<Report> {
        let unread = self.take_report();
        let read = || self.take_report();
        match unread {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.control.async_io(Interest::READABLE, read).await.ok()
            }
            report => report.ok(),
        }
    }

    /// For a forked worker that has ended, or with `None` for the child.
    pub(super) fn limit_passed_by(&self, worker: Option<i32>) -> Option<TreeLimit> {
        while worker.is_some() && self.take_report().is_ok() {}
        let passed = &mut lock(&self.inbox).limits_passed;
        let (_, limit) = *passed.iter().find(|(by, _)| *by == worker)?;
        passed.retain(|(by, _)| *by != worker);
        Some(limit)
    }

    fn take_report(&self) -> io::Result<Report> {
        let Inbox { unread, limits_passed } = &mut *lock(&self.inbox);
        let end = loop {
            if let Some(end) = memchr::memchr(b'\n', unread) {
                break end;
            }
            let mut more = [0; 4096];
            match recv(self.control.as_raw_fd(), &mut more, MsgFlags::MSG_DONTWAIT)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                count => unread.extend(&more[..count]),
            }
        };
        let report = serde_json::from_slice(unread.drain(..=end).as_slice())?;
        if let Report::OverLimit { worker, limit } = report {
            limits_passed.truncate(MAX_KEPT_REPORTS - 1);
            limits_passed.push_front((worker, limit));
        }
        Ok(report)
    }
}

pub(in crate::executor) async fn all_ended() {
    AWAITED_KEEPERS.close();
    AWAITED_KEEPERS.wait().await;
}

fn live_keepers() -> MutexGuard<'static, BTreeSet<Pid>> {
    lock(&LIVE_KEEPERS)
}

fn spawn_supervised(mut command: Command, background: bool) -> io::Result<Pid> {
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
    Ok(pid)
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
        let is_elsewhere = getsid(Some(pid)).is_ok_and(|it| Ok(it) != our_session);
        !live_keepers().contains(&pid)
            && NOT_STRAYS.get().map_or(is_elsewhere, |known| !known.contains(&pid))
    })
}
