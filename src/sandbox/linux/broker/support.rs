//! Puts a process under the broker, and tells whether this machine lets that be done.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::sync::LazyLock;

use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;
use nix::unistd::geteuid;
use seccompiler::sock_filter;

use crate::sandbox::linux::{ABI, since, syscalls};

/// Gives the filter's listener. The thread must have `no_new_privs`.
pub(in crate::sandbox::linux) fn install_filter(filter: &[sock_filter]) -> nix::Result<OwnedFd> {
    // Without the second, a signal could make a call that was carried out start again.
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let program =
        libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut().cast() };
    // SAFETY: the kernel only reads the program, whose instructions have its own layout, and
    // returns a descriptor that nothing else owns.
    unsafe {
        let mode = libc::SECCOMP_SET_MODE_FILTER;
        let listener = Errno::result(libc::syscall(libc::SYS_seccomp, mode, flags, &program))?;
        Ok(OwnedFd::from_raw_fd(listener as RawFd))
    }
}

/// Why no broker can run here, if none can.
pub(crate) fn obstacle() -> Option<&'static str> {
    static OBSTACLE: LazyLock<Option<String>> = LazyLock::new(|| probe().err());
    OBSTACLE.as_deref()
}

fn probe() -> Result<(), String> {
    if *ABI < since::FILES {
        return Err("this kernel has no Landlock, so a tool could act through the gateway".into());
    }
    let yama = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    if matches!((yama.trim(), geteuid().is_root()), ("2", false) | ("3", _)) {
        let why = "kernel.yama.ptrace_scope is above 1, so the gateway cannot read the addresses \
                   that tools connect to";
        return Err(why.into());
    }
    // A filter stays with the thread that installs it, and this one ends at once.
    let trial = || {
        let filter = syscalls::brokered().map_err(|_| Errno::ENOSYS)?;
        prctl::set_no_new_privs().and_then(|()| install_filter(&filter))
    };
    let trial = std::thread::Builder::new().spawn(trial).map_err(|error| error.to_string())?;
    match trial.join().unwrap_or(Err(Errno::ENOSYS)) {
        Ok(_listener) => Ok(()),
        Err(Errno::EINVAL) => Err("that needs Linux 5.19 or newer".into()),
        Err(Errno::EBUSY | Errno::EPERM) => {
            Err("the gateway runs inside another sandbox, which has or forbids a seccomp listener"
                .into())
        }
        Err(errno) => Err(format!("seccomp gives no listener here: {}", io::Error::from(errno))),
    }
}
