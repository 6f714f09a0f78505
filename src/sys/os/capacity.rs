//! How much of the machine this process may use.

/// In bytes: the machine's, or its container's or service's if that is less.
#[cfg(target_os = "linux")]
pub(crate) fn memory() -> u64 {
    use std::fs::read_to_string;
    use std::path::Path;

    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let limits = Path::new(own).ancestors().filter_map(|group| {
        let limit = read_to_string(Path::new("/sys/fs/cgroup").join(group).join("memory.max"));
        limit.ok()?.trim().parse().ok()
    });
    limits.chain(nix::sys::sysinfo::sysinfo().map(|it| it.ram_total())).min().unwrap_or(GUESS)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn memory() -> u64 {
    GUESS
}

const GUESS: u64 = 4 << 30;

pub(crate) fn descriptor_limit() -> usize {
    #[cfg(unix)]
    {
        use nix::sys::resource::{Resource, getrlimit};

        getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft as usize)
    }
    #[cfg(not(unix))]
    usize::MAX
}
