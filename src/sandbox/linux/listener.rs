//! The descriptor through which a broker hears of calls, and whether this machine gives one.

use std::io;
use std::os::fd::{AsFd, FromRawFd, OwnedFd, RawFd};
use std::sync::LazyLock;

use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::unistd::geteuid;
use seccompiler::sock_filter;

use super::duties::Duties;
use super::{ABI, since};

const SYNC_WAKE_UP: u64 = 1;

pub(super) enum Waiting {
    Call,
    Nothing,
    /// No process is left under the filter.
    NothingEver,
}

/// Gives the filter's listener. The thread must have `no_new_privs`.
pub(super) fn install_filter(filter: &[sock_filter]) -> nix::Result<OwnedFd> {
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
        // Before Linux 6.6 this fails, and answers are only slower.
        libc::ioctl(listener as RawFd, libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP);
        Ok(OwnedFd::from_raw_fd(listener as RawFd))
    }
}

/// Receiving has no form that does not wait, and on older kernels none that ends.
pub(super) fn waiting(listener: &OwnedFd, timeout: PollTimeout) -> Waiting {
    let mut state = [PollFd::new(listener.as_fd(), PollFlags::POLLIN)];
    loop {
        let _ = poll(&mut state, timeout);
        match state[0].revents().unwrap_or(PollFlags::POLLERR) {
            events if events.contains(PollFlags::POLLHUP) => return Waiting::NothingEver,
            events if events.contains(PollFlags::POLLIN) => return Waiting::Call,
            // A signal came in between.
            events if events.contains(PollFlags::POLLERR) => {}
            _ => return Waiting::Nothing,
        }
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
                   and paths that tools use";
        return Err(why.into());
    }
    // A filter stays with the thread that installs it, and this one ends at once.
    let trial = || {
        let filter =
            Duties { hosts: true, ..Duties::default() }.filter().map_err(|_| Errno::ENOSYS)?;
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
