//! Everything that a job's process is given.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use super::Confinement;
use super::os::{self, FileId};

/// Jobs share a fork server only when their envelopes are equal.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Envelope {
    /// The whole environment; nothing else is inherited.
    pub(crate) env: Variables,
    pub(crate) cwd: PathBuf,
    /// Made before the first job runs, where they are missing.
    pub(crate) dirs: Vec<PathBuf>,
    pub(crate) confinement: Confinement,
    /// Whether processes may outlive a job that answered.
    pub(crate) background: bool,
}

impl Envelope {
    pub(super) fn create_dirs(&self) -> io::Result<()> {
        self.dirs.iter().filter(|dir| !dir.exists()).try_for_each(|dir| {
            os::create_private_dir(dir).map_err(|error| {
                io::Error::other(format!("cannot create {}: {error}", dir.display()))
            })
        })
    }

    /// A process and its sandbox hold on to these folders, not to their names, so one that was deleted and
    /// made again calls for new processes.
    pub(super) fn anchors(&self) -> Vec<Option<FileId>> {
        let read = self.confinement.files.iter().flat_map(|files| &files.read);
        let dirs = self.dirs.iter().chain(read).chain([&self.cwd]);
        dirs.map(|dir| Some(os::file_id(dir, &dir.metadata().ok()?))).collect()
    }
}

/// Environment variables. Any value may be a secret, so only the names print.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<(OsString, OsString)>", into = "Vec<(OsString, OsString)>")]
pub(crate) struct Variables(BTreeMap<OsString, OsString>);

impl Variables {
    pub(crate) fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.0.insert(os::variable_name(name), value.into());
    }

    pub(crate) fn get(&self, name: &str) -> Option<&OsString> {
        self.0.get(&os::variable_name(name))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }
}

impl<N: Into<OsString>, V: Into<OsString>> Extend<(N, V)> for Variables {
    fn extend<I: IntoIterator<Item = (N, V)>>(&mut self, pairs: I) {
        for (name, value) in pairs {
            self.set(name, value);
        }
    }
}

impl From<Vec<(OsString, OsString)>> for Variables {
    fn from(pairs: Vec<(OsString, OsString)>) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (os::variable_name(name), value)).collect())
    }
}

impl From<Variables> for Vec<(OsString, OsString)> {
    fn from(variables: Variables) -> Self {
        variables.0.into_iter().collect()
    }
}

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
