//! Finds and kills processes by their parentage, never by name or group.

use std::collections::HashSet;
use std::{fs, io};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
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

/// Stops `root` first, so that it can neither start more nor reap and free a pid meanwhile.
pub(super) fn kill_tree(root: Pid) {
    // Signalling fails only for a process that is already gone.
    let _ = kill(root, Signal::SIGSTOP);
    let mut killed = HashSet::new();
    loop {
        let fresh: Vec<Pid> =
            children(root).into_iter().filter(|&pid| killed.insert(pid)).collect();
        if fresh.is_empty() {
            break;
        }
        fresh.into_iter().for_each(kill_tree);
    }
    let _ = kill(root, Signal::SIGKILL);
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
