//! Everything that a job's process is given.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Confinement;
use crate::model::Variables;
use crate::model::names::TenantName;
use crate::sys::os;

/// Jobs share a fork server only when their process specs are equal.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ProcessSpec {
    pub(crate) tenant: TenantName,
    /// The whole environment; nothing else is inherited.
    pub(crate) env: Variables,
    pub(crate) cwd: PathBuf,
    /// Made before the first job runs, where they are missing.
    pub(crate) dirs: Vec<PathBuf>,
    pub(crate) confinement: Confinement,
    /// Where the gateway puts the certificates that it has the processes trust.
    pub(crate) trust_dir: PathBuf,
    /// Whether processes may outlive a job that answered.
    pub(crate) background: bool,
}

impl ProcessSpec {
    pub(crate) fn create_dirs(&self) -> io::Result<()> {
        self.dirs.iter().filter(|dir| !dir.exists()).try_for_each(|dir| {
            os::create_private_dir(dir).map_err(|error| {
                io::Error::other(format!("cannot create {}: {error}", dir.display()))
            })
        })
    }
}
