//! Holds a call's processes to `processes` and `total_memory`, by counting them now and then.
//! The kernel does that only for a control group, which few users may make.

use nix::unistd::Pid;

use crate::executor::os::linux::descendants::{kill_tree, with_all_beneath};
use crate::executor::os::linux::memory::{resident, share};
use crate::model::{TreeLimit, TreeLimits};

/// Kills `roots` and all beneath them if together they pass a limit, and says so beforehand.
pub(super) fn enforce(limits: TreeLimits, roots: &[Pid], announce: impl FnOnce(TreeLimit)) {
    let most = limits.processes.map_or(usize::MAX, |most| most as usize);
    let all: Vec<_> = with_all_beneath(roots).take(most.saturating_add(1)).collect();
    // The quick measure counts a page that a fork shares once for each process.
    let takes_over = |&most: &u64| {
        let sum =
            |measure: fn(Pid) -> Option<u64>| all.iter().copied().filter_map(measure).sum::<u64>();
        sum(resident) > most && sum(share) > most
    };
    let too_many = limits.processes.filter(|_| all.len() > most).map(TreeLimit::Processes);
    if let Some(limit) =
        too_many.or_else(|| limits.memory.filter(takes_over).map(TreeLimit::Memory))
    {
        announce(limit);
        roots.iter().copied().for_each(kill_tree);
    }
}
