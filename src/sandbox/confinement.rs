//! What a job's processes may touch. The default confines nothing.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::system;
use crate::model::{Network, TreeLimits};

/// In `read`, it stands for the folder in `/proc` of each of a call's own processes.
pub(crate) const OWN_PROC: &str = "/proc/self";
pub(super) const SHARED_MEMORY: &str = "/dev/shm";

/// Whether a step of a path in `/proc` does.
pub(super) fn names_a_process(step: &OsStr) -> bool {
    step.to_str().is_some_and(|it| it.ends_with("self") || it.parse::<u32>().is_ok())
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Confinement {
    /// With this, the processes also lose their capabilities and their reach over other processes.
    pub(crate) files: Option<Files>,
    pub(crate) network: Network,
    /// Bytes of data for each process.
    pub(crate) memory: Option<u64>,
    pub(crate) tree: TreeLimits,
    /// Set where a broker does for the processes what the kernel cannot hold to their grants.
    pub(crate) brokered: Option<Brokered>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Brokered {
    /// Resolved. Where Unix sockets may be made and reached, if Landlock is too old to say.
    pub(crate) sockets: Vec<PathBuf>,
    /// Whether every refusal is noted, which makes all work on files slower.
    pub(crate) observes: bool,
}

/// Each path grants all that is beneath it, on top of what [`system`] lets every role read.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Files {
    /// Already resolved. One that has become a symbolic link since grants nothing.
    pub(crate) read: Vec<PathBuf>,
    /// Likewise. These can be read too.
    pub(crate) write: Vec<PathBuf>,
    /// Readable folders of programs, which are not expected to change.
    pub(crate) programs: Vec<PathBuf>,
    /// Folders whose names alone can be read.
    pub(crate) listed: Vec<PathBuf>,
    /// With no broker, `chmod`, `utime` and the like can be allowed only everywhere or nowhere.
    pub(crate) needs_metadata: bool,
    /// `/dev/shm`, which `multiprocessing` needs and every process of the machine shares.
    pub(crate) shared_memory: bool,
    /// Whether it has [`OWN_PROC`].
    pub(crate) own_proc: bool,
}

impl Confinement {
    /// Whether `chmod` and the like work on any file of the user's.
    pub(crate) fn changes_any_metadata(&self) -> bool {
        self.files.as_ref().is_none_or(|files| files.needs_metadata && self.brokered.is_none())
    }
}

impl Files {
    /// `path` must be resolved.
    pub(crate) fn can_read(&self, path: &Path) -> bool {
        self.readable().any(|grant| path.starts_with(grant))
    }

    pub(crate) fn readable(&self) -> impl Iterator<Item = &Path> {
        let granted = self.read.iter().chain(&self.write).chain(&self.programs);
        granted.map(PathBuf::as_path).chain(system::readable().map(|it| -> &Path { it }))
    }

    /// `path` must be resolved.
    pub(crate) fn can_write(&self, path: &Path) -> bool {
        self.write.iter().any(|grant| path.starts_with(grant))
    }
}
