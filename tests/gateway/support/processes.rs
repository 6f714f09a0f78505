//! Watching and signalling the processes that a test started.

use std::fs;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// A zombie has ended: whether anyone collects an orphan is up to the machine's init.
pub fn is_running(pid: u32) -> bool {
    status(pid, "State").is_some_and(|state| !state.starts_with(['Z', 'X']))
}

pub fn is_stopped(pid: u32) -> bool {
    status(pid, "State").is_some_and(|state| state.starts_with('T'))
}

/// `root` and everything beneath it.
pub fn tree(root: u32) -> Vec<u32> {
    let parents: Vec<(u32, u32)> = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| {
            let pid = entry.ok()?.file_name().to_str()?.parse().ok()?;
            Some((pid, status(pid, "PPid")?.parse().ok()?))
        })
        .collect();
    let mut found = vec![root];
    let mut visited = 0;
    while let Some(&current) = found.get(visited) {
        let children = parents.iter().filter(|(_, parent)| *parent == current);
        found.extend(children.map(|(pid, _)| pid));
        visited += 1;
    }
    found
}

/// The most memory that a live process has ever held.
pub fn peak_memory_kib(pid: u32) -> Option<u64> {
    status(pid, "VmHWM")?.strip_suffix(" kB")?.parse().ok()
}

/// Signals one process that the test started, unless it has gone already.
pub fn signal(pid: u32, signal: Signal) {
    assert!(pid > 1, "{pid} is not a process of this test");
    let sent = kill(Pid::from_raw(pid.try_into().unwrap()), signal);
    assert!(matches!(sent, Ok(()) | Err(Errno::ESRCH)), "{sent:?}");
}

fn status(pid: u32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    Some(value.trim().to_owned())
}
