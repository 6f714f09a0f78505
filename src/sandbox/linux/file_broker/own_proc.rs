//! Opens what `/proc` says of a call's own processes, whose folders no rule could name in advance.

use std::fs;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Component, PathBuf};

use nix::fcntl::{OFlag, open as open_path, openat};
use nix::libc;
use nix::sys::stat::Mode;

use super::path_calls::Open;
use crate::sandbox::linux::handle;
use crate::sandbox::linux::thread::Thread;

/// Of a process or a thread. Not among them: its links, which Landlock judges by where they lead,
/// its memory, and the machine's connections in `net`.
#[rustfmt::skip]
const ENTRIES: &[&str] = &[
    "auxv", "cgroup", "children", "cmdline", "comm", "coredump_filter", "cpuset", "environ", "fd",
    "fdinfo", "gid_map", "io", "limits", "maps", "mountinfo", "mounts", "oom_score",
    "oom_score_adj", "schedstat", "smaps", "smaps_rollup", "stat", "statm", "status", "task",
    "uid_map", "wchan",
];
/// What programs read along with those. The first lists the numbers of all processes.
#[rustfmt::skip]
const OF_MACHINE: &[&str] = &[
    "", "filesystems", "mounts", "sys/fs/inotify/max_user_watches", "sys/kernel/osrelease",
    "sys/kernel/pid_max", "sys/vm/overcommit_memory", "tty/drivers", "uptime", "version", "vmstat",
];

enum Wanted {
    OfMachine(String),
    OfProcess(Thread, String),
}

pub(super) fn open(open: &Open, forks: bool) -> Option<OwnedFd> {
    if open.flags & (libc::O_ACCMODE | libc::O_PATH | libc::O_TRUNC) != libc::O_RDONLY {
        return None;
    }
    let asked = OFlag::from_bits_retain(open.flags) & (OFlag::O_DIRECTORY | OFlag::O_NONBLOCK);
    let flags = asked | OFlag::O_CLOEXEC;
    match wanted(open, forks)? {
        Wanted::OfMachine(name) => open_path(&*format!("/proc/{name}"), flags, Mode::empty()).ok(),
        Wanted::OfProcess(process, rest) => {
            // Once held, it is never the folder of a later process with that number.
            let folder = handle::following(&process.entry("")).ok()?;
            is_in_one_call(open.name.folder.thread, process, forks).then_some(())?;
            openat(folder.as_fd(), &*format!("./{rest}"), flags, Mode::empty()).ok()
        }
    }
}

/// Whether [`open`] would hand this over.
pub(super) fn has(open: &Open, forks: bool) -> bool {
    wanted(open, forks).is_some()
}

fn wanted(open: &Open, forks: bool) -> Option<Wanted> {
    let (name, caller) = (&open.name, open.name.folder.thread);
    let path = match name.path.is_absolute() {
        true => name.path.clone(),
        false => fs::read_link(name.folder.link()).ok()?.join(&name.path),
    };
    let steps = path.strip_prefix("/proc").ok()?.components().map(|step| match step {
        Component::Normal(step) => step.to_str(),
        _ => None,
    });
    let steps: Vec<&str> = steps.collect::<Option<_>>()?;
    if OF_MACHINE.contains(&&*steps.join("/")) {
        return Some(Wanted::OfMachine(steps.join("/")));
    }
    let (process, rest) = steps.split_first()?;
    let is_number = |step: &str| step.parse::<u32>().is_ok();
    let of_thread = match rest {
        ["task", thread, rest @ ..] if is_number(thread) => rest,
        rest => rest,
    };
    match of_thread {
        [] => {}
        [entry] if ENTRIES.contains(entry) => {}
        ["fdinfo", number] if is_number(number) => {}
        _ => return None,
    }
    let mut rest = PathBuf::from_iter(rest);
    let process = match *process {
        "self" => Thread(caller.status("Tgid:")?),
        "thread-self" => {
            rest = PathBuf::from(format!("task/{}", caller.0)).join(rest);
            caller
        }
        number => {
            Some(Thread(number.parse().ok()?)).filter(|&it| is_in_one_call(caller, it, forks))?
        }
    };
    Some(Wanted::OfProcess(process, rest.to_str()?.to_owned()))
}

fn is_in_one_call(caller: Thread, other: Thread, forks: bool) -> bool {
    let keeper = std::process::id();
    let call_of = |thread: Thread| {
        let mut from_top = thread.lineage().collect::<Vec<_>>().into_iter().rev();
        let top = from_top.next().filter(|&top| Thread(top).status("PPid:") == Some(keeper))?;
        // Under a fork server, whatever else the keeper has adopted counts as that fork server does.
        Some(if forks { (top, from_top.next()) } else { (0, None) })
    };
    caller == other
        || caller.status("Tgid:") == Some(other.0)
        || call_of(caller).is_some_and(|call| call_of(other) == Some(call))
}
