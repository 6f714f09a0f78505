//! Finds a container's or a service's seccomp profile that refuses what the sandbox is made with.

use std::sync::LazyLock;
use std::thread;

use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;

const NEEDED: [(&str, libc::c_long); 5] = [
    ("landlock_create_ruleset", libc::SYS_landlock_create_ruleset),
    ("landlock_add_rule", libc::SYS_landlock_add_rule),
    ("landlock_restrict_self", libc::SYS_landlock_restrict_self),
    ("seccomp", libc::SYS_seccomp),
    ("capset", libc::SYS_capset),
];

/// The names of those calls.
pub(super) fn refused_calls() -> &'static [&'static str] {
    static REFUSED: LazyLock<Vec<&str>> = LazyLock::new(|| {
        // SAFETY: it takes no argument.
        let has_profile = unsafe { libc::prctl(libc::PR_GET_SECCOMP) } > 0;
        has_profile.then(|| thread::spawn(try_each).join().ok()).flatten().unwrap_or_default()
    });
    &REFUSED
}

/// On a thread of its own, which alone gives up new privileges, as Landlock demands.
fn try_each() -> Vec<&'static str> {
    let _ = prctl::set_no_new_privs();
    // SAFETY: none takes -1 as its first argument, so each fails and changes nothing.
    let fails =
        |call| Errno::result(unsafe { libc::syscall(call, -1_isize, 0_usize, 0_usize, 0_usize) });
    NEEDED
        .into_iter()
        .filter(|&(_, call)| fails(call) == Err(Errno::EPERM))
        .map(|(name, _)| name)
        .collect()
}
