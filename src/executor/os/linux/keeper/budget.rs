//! Holds a call's processes to `processes` and `total_memory`, by counting them now and then.
//! The kernel does that only for a control group, which few users may make.

use std::fs;

use nix::unistd::Pid;

use crate::executor::os::linux::descendants::{kill_tree, with_all_beneath};
use crate::model::{TreeLimit, TreeLimits};

/// Kills `roots` and all beneath them if together they pass a limit, and says so beforehand.
pub(super) fn enforce(limits: TreeLimits, roots: &[Pid], announce: impl FnOnce(TreeLimit)) {
    let most = limits.processes.map_or(usize::MAX, |most| most as usize);
    let all: Vec<_> = with_all_beneath(roots).take(most.saturating_add(1)).collect();
    // The quick measure counts a page that a fork shares once for each process.
    let takes_over = |&most: &u64| {
        let sum =
            |measure: fn(Pid) -> Option<u64>| all.iter().copied().filter_map(measure).sum::<u64>();
        sum(resident) > most && sum(|pid| proportional(pid).or_else(|| resident(pid))) > most
    };
    let too_many = limits.processes.filter(|_| all.len() > most).map(TreeLimit::Processes);
    if let Some(limit) =
        too_many.or_else(|| limits.memory.filter(takes_over).map(TreeLimit::Memory))
    {
        announce(limit);
        roots.iter().copied().for_each(kill_tree);
    }
}

/// Mapped files are left out of both, since the kernel can drop those pages.
fn resident(pid: Pid) -> Option<u64> {
    bytes_in(pid, "status", &["RssAnon:", "RssShmem:", "VmSwap:"])
}

fn proportional(pid: Pid) -> Option<u64> {
    bytes_in(pid, "smaps_rollup", &["Pss_Anon:", "Pss_Shmem:", "SwapPss:"])
}

/// A process whose first thread has ended shows its memory only through another.
fn bytes_in(pid: Pid, file: &str, fields: &[&str]) -> Option<u64> {
    fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten().find_map(|thread| {
        let text = fs::read(thread.path().join(file)).ok()?;
        let kibibytes = |line: &str| {
            let number = fields.iter().find_map(|field| line.strip_prefix(field))?;
            number.trim().strip_suffix(" kB")?.parse::<u64>().ok()
        };
        String::from_utf8_lossy(&text)
            .lines()
            .filter_map(kibibytes)
            .map(|it| it << 10)
            .reduce(|a, b| a + b)
    })
}
