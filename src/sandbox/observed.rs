//! What the sandbox refused a command that was run in order to learn that.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Observed {
    pub(crate) refusals: BTreeSet<Refusal>,
    /// Under a list of ports.
    pub(crate) connections: BTreeSet<SocketAddr>,
    pub(crate) wanted_to_listen: bool,
    /// The names of those that it started.
    pub(crate) programs: BTreeSet<String>,
    /// Whether there was more than is kept.
    pub(crate) is_cut: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Refusal {
    /// Resolved.
    pub(crate) path: PathBuf,
    pub(crate) wish: Wish,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Wish {
    Read,
    /// To read what `/proc` says of its own processes.
    OwnProc,
    Write,
    MakeFile,
    MakeFolder,
    Remove,
    /// To a Unix socket.
    Connect,
}

#[cfg(target_os = "linux")]
impl Observed {
    /// Of each kind.
    const MOST: usize = 4096;

    pub(super) fn refuse(&mut self, path: &std::path::Path, wish: Wish) {
        let path = path.to_string_lossy().as_ref().into();
        self.is_cut |= !Self::keep(&mut self.refusals, Refusal { path, wish });
    }

    pub(super) fn refuse_port(&mut self, to: SocketAddr) {
        self.is_cut |= !Self::keep(&mut self.connections, to);
    }

    pub(super) fn start(&mut self, program: &std::ffi::OsStr) {
        Self::keep(&mut self.programs, program.to_string_lossy().into_owned());
    }

    fn keep<T: Ord>(all: &mut BTreeSet<T>, one: T) -> bool {
        all.contains(&one) || all.len() < Self::MOST && all.insert(one)
    }
}
