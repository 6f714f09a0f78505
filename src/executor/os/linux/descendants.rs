//! Finds and kills processes by their parentage, never by name or group.

use std::collections::HashSet;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid, waitpid};
use nix::unistd::Pid;

use crate::sys::os::is_out_of_descriptors;

pub(super) fn children(parent: Pid) -> Vec<Pid> {
    try_children(parent).unwrap_or_default()
}

fn try_children(parent: Pid) -> io::Result<Vec<Pid>> {
    let mut children = Vec::new();
    for thread in fs::read_dir(format!("/proc/{parent}/task"))?.flatten() {
        let listed = match fs::read_to_string(thread.path().join("children")) {
            Err(error) if is_out_of_descriptors(&error) => return Err(error),
            // The thread may have ended.
            listed => listed.unwrap_or_default(),
        };
        let pids = listed.split_whitespace().filter_map(|pid| pid.parse().ok());
        children.extend(pids.filter(|&pid| pid > 0).map(Pid::from_raw));
    }
    Ok(children)
}

/// Parents come before their children.
pub(super) fn with_all_beneath(roots: &[Pid]) -> impl Iterator<Item = Pid> + use<> {
    let mut pending = roots.to_vec();
    std::iter::from_fn(move || pending.pop().inspect(|&pid| pending.extend(children(pid))))
}

pub(super) fn is_stopped(pid: Pid) -> bool {
    let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
    memchr::memmem::find(&status, b"\nState:\tT").is_some()
}

pub(super) fn kill_tree(root: Pid) {
    signal_tree(root, &[Signal::SIGKILL]);
}

/// Asks each process in this subreaper's care to end, as git needs in order to remove its locks.
/// Returns when all have, or after `grace`. It reaps none.
pub(super) fn terminate_all(grace: Duration) {
    let (asked, own) = (Instant::now(), || children(Pid::this()));
    own().into_iter().for_each(|child| signal_tree(child, &[Signal::SIGTERM, Signal::SIGCONT]));
    let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    let is_alive = |&pid: &Pid| waitid(Id::Pid(pid), flags) == Ok(WaitStatus::StillAlive);
    loop {
        // One that ends leaves its children to this process, so the list must still be the same.
        let listed = own();
        if !listed.iter().any(is_alive) && listed == own() || asked.elapsed() > grace {
            return;
        }
        thread::sleep(Duration::from_millis(1));
    }
}

/// Stops `root` first, so that it can neither start more nor reap and free a pid meanwhile.
fn signal_tree(root: Pid, signals: &[Signal]) {
    // Signalling fails only for a process that is already gone.
    let _ = kill(root, Signal::SIGSTOP);
    let mut reached = HashSet::new();
    loop {
        let fresh: Vec<Pid> =
            children(root).into_iter().filter(|&pid| reached.insert(pid)).collect();
        if fresh.is_empty() {
            break;
        }
        fresh.into_iter().for_each(|child| signal_tree(child, signals));
    }
    let _ = signals.iter().try_for_each(|&signal| kill(root, signal));
}

/// Kills and reaps this subreaper's children that are strays, until no more turn up.
/// Fails if it cannot see its children.
pub(super) fn sweep(is_stray: impl Fn(Pid) -> bool) -> io::Result<()> {
    loop {
        let mut strays = try_children(Pid::this())?;
        strays.retain(|&pid| is_stray(pid));
        if strays.is_empty() {
            return Ok(());
        }
        strays.iter().copied().for_each(kill_tree);
        for stray in strays {
            let _ = waitpid(stray, None);
        }
    }
}
