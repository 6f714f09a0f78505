//! While an attached child is stopped, the user types to their shell on the same terminal. So all
//! that the child has started is stopped with it, even what ignores Ctrl-Z.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::executor::os::linux::descendants::{children, is_stopped, with_all_beneath};

/// A program that handles Ctrl-Z puts the terminal back before it stops itself.
const GRACE: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct Suspension {
    freeze_at: Option<Instant>,
    frozen: HashSet<Pid>,
    /// The gateway stops itself when the child stops, so that the shell notices.
    stopped_gateway: Option<Pid>,
    child_runs: bool,
}

impl Suspension {
    pub(super) fn child_stopped(&mut self) {
        self.freeze_at = Some(Instant::now() + GRACE);
        (self.stopped_gateway, self.child_runs) = (Some(Pid::parent()), false);
    }

    pub(super) fn child_runs(&mut self) {
        (self.freeze_at, self.child_runs) = (None, true);
        let all: Vec<_> = with_all_beneath(&children(Pid::this())).collect();
        // Children first, so that no parent sees one stopped.
        for pid in all.into_iter().rev().filter(|pid| self.frozen.contains(pid)) {
            let _ = kill(pid, Signal::SIGCONT);
        }
        self.frozen.clear();
    }

    pub(super) fn gateway_runs(&mut self) {
        self.stopped_gateway = None;
    }

    pub(super) fn is_pending(&self) -> bool {
        self.freeze_at.is_some() || self.child_runs && self.stopped_gateway.is_some()
    }

    pub(super) fn tick(&mut self) {
        if self.freeze_at.take_if(|at| *at <= Instant::now()).is_some() {
            while self.freeze() {}
        }
        // Someone has continued the child alone.
        if self.child_runs {
            self.wake_gateway();
        }
    }

    pub(super) fn wake_gateway(&self) {
        if let Some(gateway) = self.stopped_gateway.filter(|&it| it == Pid::parent()) {
            let _ = kill(gateway, Signal::SIGCONT);
        }
    }

    /// Says whether it found any that still ran. One that was stopped already must stay so later.
    fn freeze(&mut self) -> bool {
        let before = self.frozen.len();
        for pid in with_all_beneath(&children(Pid::this())).filter(|&pid| !is_stopped(pid)) {
            let _ = kill(pid, Signal::SIGSTOP);
            self.frozen.insert(pid);
        }
        self.frozen.len() > before
    }
}
