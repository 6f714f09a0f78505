//! The keeper process. It starts one child, inherits that child's orphans, and ends them all
//! when told to, when they pass a limit, or when the gateway is gone.
//!
//! Standard input is a socket to the gateway. Standard output and error are meant for the child.

mod budget;
mod start;
mod suspension;

use std::io::{self, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;

use self::suspension::Suspension;
use super::descendants::{children, kill_tree, sweep, terminate_all};
use super::protocol::{Order, Report};
use crate::executor::os::{Kind, Launch};
use crate::sandbox::Observed;
use crate::sys::sync::lock;

/// How often limits are checked.
const TICK: Duration = Duration::from_millis(50);
/// How long a built-in tool's processes have to finish a write or to remove a lock.
const GRACE: Duration = Duration::from_secs(1);

pub(crate) fn run() -> ExitCode {
    match keep() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn keep() -> io::Result<()> {
    if !start::is_wanted() {
        return Ok(());
    }
    let observed = Arc::default();
    let (gateway, launch, started) = start::child(Arc::clone(&observed))?;
    let gateway = Gateway { socket: gateway, observed };
    match started {
        Ok(child) => Keeper { gateway, child, launch, suspension: Suspension::default() }.serve(),
        Err(error) if launch.kind == Kind::Attached => {
            gateway.report_end(&Report::NotStarted(error.to_string()));
            Ok(())
        }
        Err(error) => Err(error),
    }
}

struct Gateway {
    socket: BufReader<UnixStream>,
    observed: Arc<Mutex<Observed>>,
}

impl Gateway {
    /// One that is gone needs no news.
    fn report(&mut self, report: &Report) {
        let line = serde_json::to_string(report).unwrap_or_default() + "\n";
        let _ = self.socket.get_mut().write_all(line.as_bytes());
    }

    fn report_end(mut self, last: &Report) {
        let observed = std::mem::take(&mut *lock(&self.observed));
        if !observed.programs.is_empty()
            || !observed.connections.is_empty()
            || observed.wanted_to_listen
        {
            self.report(&Report::Observed(observed));
        }
        self.report(last);
    }
}

struct Keeper {
    gateway: Gateway,
    child: Pid,
    launch: Launch,
    suspension: Suspension,
}

impl Keeper {
    fn serve(mut self) -> io::Result<()> {
        let status = self.obey_until_exit();
        let exited = matches!(status, Ok(Some(_)));
        if !exited {
            if self.launch.kind == Kind::OwnTool {
                terminate_all(GRACE);
            }
            kill_tree(self.child);
        }
        // A fork server's orphans are helpers of calls that have answered. A started worker's
        // are only such if it exited by itself.
        if !(self.launch.spec.background && (exited || self.launch.kind == Kind::ForkServer)) {
            let _ = sweep(|_| true);
        }
        self.suspension.wake_gateway();
        match status? {
            Some(status) => self.gateway.report_end(&Report::Exited(status)),
            None => drop(self.gateway),
        }
        // Staying as their parent keeps background helpers from landing on the gateway.
        let limits = self.launch.spec.confinement.tree;
        while waitpid(None, limits.any().then_some(WaitPidFlag::WNOHANG)) != Err(Errno::ECHILD) {
            if limits.any() {
                budget::enforce(limits, &children(Pid::this()), |_| {});
                std::thread::sleep(TICK);
            }
        }
        Ok(())
    }

    /// The child's wait status, or `None` when the gateway lets go first.
    fn obey_until_exit(&mut self) -> io::Result<Option<i32>> {
        let child_signal = SigSet::from(Signal::SIGCHLD);
        child_signal.thread_block()?;
        let exits = SignalFd::with_flags(&child_signal, SfdFlags::SFD_NONBLOCK)?;
        let mut last_tick = Instant::now();
        loop {
            while exits.read_signal()?.is_some() {}
            if let Some(status) = self.reap() {
                return Ok(Some(status));
            }
            if last_tick.elapsed() >= TICK {
                self.enforce_limits();
                self.suspension.tick();
                last_tick = Instant::now();
            }
            if self.gateway.socket.buffer().is_empty() {
                let ticks = self.launch.spec.confinement.tree.any() || self.suspension.is_pending();
                let wait = PollTimeout::try_from(TICK).ok().filter(|_| ticks);
                let sources = [self.gateway.socket.get_ref().as_fd(), exits.as_fd()];
                let mut sources = sources.map(|source| PollFd::new(source, PollFlags::POLLIN));
                poll(&mut sources, wait.unwrap_or(PollTimeout::NONE))?;
                if sources[0].any() == Some(false) {
                    continue;
                }
            }
            let mut order = [0; 4];
            if self.gateway.socket.read_exact(&mut order).is_err() {
                return Ok(None);
            }
            self.obey(Order::from_bytes(order));
        }
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Sweep => drop(sweep(|pid| pid != self.child)),
            Order::Kill(worker) if children(self.child).contains(&Pid::from_raw(worker)) => {
                kill_tree(Pid::from_raw(worker));
            }
            Order::Kill(_) => {}
            Order::Signal(signal) => {
                if signal == libc::SIGCONT {
                    self.suspension.gateway_runs();
                }
                // SAFETY: it takes only numbers. The child is not reaped, so the pid is its own.
                unsafe { libc::kill(self.child.as_raw(), signal) };
            }
        }
    }

    fn enforce_limits(&mut self) {
        let limits = self.launch.spec.confinement.tree;
        if !limits.any() {
            return;
        }
        let mut own = children(Pid::this());
        let mut report = |worker, limit| self.gateway.report(&Report::OverLimit { worker, limit });
        if self.launch.kind != Kind::ForkServer {
            return budget::enforce(limits, &own, |limit| report(None, limit));
        }
        for worker in children(self.child) {
            budget::enforce(limits, &[worker], |limit| report(Some(worker.as_raw()), limit));
        }
        // Nothing says which call left them, so they count as one.
        own.retain(|&pid| pid != self.child);
        budget::enforce(limits, &own, |_| {});
    }

    /// Reaps all that have exited, and gives the child's status if it is among them.
    fn reap(&mut self) -> Option<i32> {
        let stops =
            if self.launch.kind == Kind::Attached { libc::WUNTRACED | libc::WCONTINUED } else { 0 };
        loop {
            let mut status = 0;
            // SAFETY: `status` is a valid place to write. nix's wrapper drops the raw status.
            match unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG | stops) } {
                ..=0 => return None,
                orphan if orphan != self.child.as_raw() => {}
                _ if libc::WIFCONTINUED(status) => self.suspension.child_runs(),
                _ if libc::WIFSTOPPED(status) => {
                    self.suspension.child_stopped();
                    self.gateway.report(&Report::Stopped(libc::WSTOPSIG(status)));
                }
                _ => return Some(status),
            }
        }
    }
}
