//! Settings for a process that holds many connections. Each is a help, not a need.

use std::io;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};

/// The usual soft limit on descriptors is less than one tenant may queue. Windows sets none.
pub(crate) fn allow_many_connections() {
    #[cfg(unix)]
    {
        use nix::sys::resource::{Resource, getrlimit, setrlimit};

        // Tools inherit the limit, and some programs loop over every possible descriptor. Older
        // versions of macOS refuse more than `OPEN_MAX`.
        let enough = if cfg!(target_os = "linux") { 1 << 16 } else { 10_240 };
        if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
            let _ = setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(enough)), hard);
        }
    }
}

#[cfg(target_os = "linux")]
pub(crate) fn drop_when_stalled(stream: &TcpStream, after: Duration) {
    use nix::sys::socket::{setsockopt, sockopt};

    let _ =
        setsockopt(stream, sockopt::TcpUserTimeout, &u32::try_from(after.as_millis()).unwrap_or(0));
}

/// The system's own timers decide.
#[cfg(not(target_os = "linux"))]
pub(crate) fn drop_when_stalled(_: &TcpStream, _: Duration) {}

/// Closing a port resets the connections that were made but not yet accepted. Tied to an interface
/// that does not exist, it refuses new ones, while those can still be accepted.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(crate) fn refuse_new_connections(port: &TcpListener) -> io::Result<()> {
    use std::os::fd::AsRawFd;

    use nix::errno::Errno;
    use nix::libc;

    let no_interface = libc::c_int::MAX;
    // SAFETY: the option is one `int`, which outlives the call.
    Errno::result(unsafe {
        libc::setsockopt(
            port.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_BINDTOIFINDEX,
            (&raw const no_interface).cast(),
            size_of_val(&no_interface) as libc::socklen_t,
        )
    })?;
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn refuse_new_connections(_: &TcpListener) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
