//! Makes this process stand for an attached command: to whoever signals it, and to its shell.

use std::io;
use std::os::fd::IntoRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};

use nix::errno::Errno;
use nix::libc::{self, c_int, c_void, siginfo_t};
use nix::sys::prctl;
use nix::sys::signal::Signal::{
    self, SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, SIGUSR1, SIGUSR2,
    SIGWINCH,
};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, raise, sigaction};
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;

const STOPS: [Signal; 3] = [SIGTSTP, SIGTTIN, SIGTTOU];
const OTHERS: [Signal; 8] = [SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH];

/// Where the handler writes.
static SINK: AtomicI32 = AtomicI32::new(-1);

/// From its start, none of those signals ends or stops this process.
pub(super) struct Relay(UnixStream);

impl Relay {
    pub(super) fn start() -> io::Result<Self> {
        let (ours, sink) = UnixStream::pair()?;
        SINK.store(sink.into_std()?.into_raw_fd(), Ordering::Relaxed);
        let action =
            SigAction::new(SigHandler::SigAction(note), SaFlags::SA_RESTART, SigSet::empty());
        for signal in STOPS.into_iter().chain(OTHERS) {
            // SAFETY: the handler only writes to a socket.
            let before = unsafe { sigaction(signal, &action) }?;
            // The command must inherit that, as under `nohup`.
            if matches!(before.handler(), SigHandler::SigIgn) {
                // SAFETY: ignoring runs no code.
                unsafe { sigaction(signal, &before) }?;
            }
        }
        Ok(Self(ours))
    }

    /// The next that the command has not been sent as well.
    pub(super) async fn next(&mut self) -> c_int {
        match self.0.read_u8().await {
            Ok(signal) => signal.into(),
            Err(_) => std::future::pending().await,
        }
    }
}

impl Drop for Relay {
    /// The others must not cut the audit trail short.
    fn drop(&mut self) {
        STOPS.into_iter().for_each(|signal| _ = use_default(signal));
    }
}

extern "C" fn note(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
    let errno = Errno::last_raw();
    // SAFETY: the kernel gives a valid `info`, and `send` may be called in a handler.
    unsafe {
        // A terminal signals the whole job, but tells only a session's leader of a hangup.
        if (*info).si_code != libc::SI_KERNEL || signal == libc::SIGHUP {
            let (sink, byte) = (SINK.load(Ordering::Relaxed), signal as u8);
            libc::send(sink, (&raw const byte).cast(), 1, libc::MSG_NOSIGNAL);
        }
    }
    Errno::set_raw(errno);
}

/// Returns once this process has been continued.
pub(super) fn stop_like(signal: c_int) {
    let signal = Signal::try_from(signal).unwrap_or(Signal::SIGSTOP);
    let before = use_default(signal);
    let _ = raise(signal);
    // SAFETY: that is our own handler, or none.
    before.iter().for_each(|before| _ = unsafe { sigaction(signal, before) });
}

/// A shell tells a death by Ctrl-C from an exit code, and stops a script only for the first.
pub(crate) fn exit_like(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal().and_then(|it| Signal::try_from(it).ok()) {
        // A core of this process would hold the role's secrets.
        let _ = prctl::set_dumpable(false);
        use_default(signal);
        let _ = raise(signal);
    }
    ExitCode::from(status.code().or(status.signal().map(|it| 128 + it)).unwrap_or(1) as u8)
}

/// Gives the action before.
fn use_default(signal: Signal) -> Option<SigAction> {
    let default = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
    // SAFETY: the default action runs no code of ours.
    unsafe { sigaction(signal, &default) }.ok()
}
