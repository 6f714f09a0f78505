//! Settings for a process that holds many connections. Each is a help, not a need.

use std::io;
use std::os::fd::AsRawFd;
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::socket::{setsockopt, sockopt};
use tokio::net::{TcpListener, TcpStream};

/// Tools inherit the limit, and some programs loop over every possible descriptor.
const ENOUGH_DESCRIPTORS: u64 = 1 << 16;

/// The usual soft limit of 1,024 descriptors is less than one tenant may queue.
pub(crate) fn allow_many_connections() {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(ENOUGH_DESCRIPTORS)), hard);
    }
}

pub(crate) fn drop_when_stalled(stream: &TcpStream, after: Duration) {
    let _ =
        setsockopt(stream, sockopt::TcpUserTimeout, &u32::try_from(after.as_millis()).unwrap_or(0));
}

/// Closing a port resets the connections that were made but not yet accepted. Tied to an interface
/// that does not exist, it refuses new ones, while those can still be accepted.
pub(crate) fn refuse_new_connections(port: &TcpListener) -> io::Result<()> {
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
