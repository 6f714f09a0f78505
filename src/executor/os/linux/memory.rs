//! How much memory processes take.

use std::fs;

use nix::unistd::Pid;

use super::descendants::with_all_beneath;

/// With each page that they share counted once. `None` if none of them can be seen.
pub(in crate::executor) fn memory_beneath(roots: &[Pid]) -> Option<u64> {
    with_all_beneath(roots).filter_map(share).reduce(|a, b| a + b)
}

pub(super) fn share(pid: Pid) -> Option<u64> {
    proportional(pid).or_else(|| resident(pid))
}

/// Mapped files are left out of both, since the kernel can drop those pages.
pub(super) fn resident(pid: Pid) -> Option<u64> {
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
