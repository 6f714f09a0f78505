//! What the gateway and a keeper say to each other.

use nix::unistd::{Pid, getpgid};
use serde::{Deserialize, Serialize};

use crate::executor::os::Launch;
use crate::model::{TreeLimit, Variables};
use crate::sandbox::Observed;

/// Follows the keeper's subcommand if it is to stay on the gateway's terminal.
pub(super) const ATTACHED: &str = "attached";

/// The first line. Before it comes the channel to the gateway's broker, if there is one, and for an
/// attached child its standard input.
#[derive(Serialize, Deserialize)]
pub(super) struct Brief<L = Launch> {
    pub(super) launch: L,
    /// The version of Landlock to use.
    pub(super) abi: i32,
    /// On top of the launch's.
    pub(super) variables: Variables,
}

#[derive(Clone, Copy)]
pub(super) enum Order {
    /// Kill all but the child and what is beneath it.
    Sweep,
    /// Kill the forked worker with this pid, and what is beneath it.
    Kill(i32),
    /// Send the child this signal.
    Signal(i32),
}

/// Each is a line of JSON.
#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    /// With the child's wait status. It is the last, and comes once all its processes are gone.
    Exited(i32),
    /// An attached child could not be started. It is the last too.
    NotStarted(String),
    /// An attached child was stopped by this signal.
    Stopped(i32),
    /// It comes before the kill. The child itself is named by `None`.
    OverLimit {
        worker: Option<i32>,
        limit: TreeLimit,
    },
    Observed(Observed),
}

impl Order {
    /// So few bytes are written whole.
    pub(super) fn to_bytes(self) -> [u8; 4] {
        match self {
            Self::Sweep => 0,
            Self::Kill(pid) => pid,
            Self::Signal(signal) => -signal,
        }
        .to_ne_bytes()
    }

    pub(super) fn from_bytes(bytes: [u8; 4]) -> Self {
        match i32::from_ne_bytes(bytes) {
            0 => Self::Sweep,
            pid @ 1.. => Self::Kill(pid),
            negated => Self::Signal(-negated),
        }
    }
}

/// The process group of `gateway`, which an attached child joins. It has no number if it began
/// outside this PID namespace.
pub(super) fn joinable_job(gateway: Pid) -> Option<Pid> {
    getpgid(Some(gateway)).ok().filter(|job| job.as_raw() > 0)
}
