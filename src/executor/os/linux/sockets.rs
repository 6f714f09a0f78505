//! Settings for a process that holds many connections. Each is a help, not a need.

use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::socket::{setsockopt, sockopt};
use tokio::net::TcpStream;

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
