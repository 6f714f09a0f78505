//! Tells whether a file has changed since something was derived from it.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::os::FileId;
use crate::sys::os;

/// Differs whenever the file or folder has changed, appeared or gone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Stamp(Option<Facts>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Facts {
    id: FileId,
    size: u64,
    modified: Option<SystemTime>,
    changed: Option<(i64, i64)>,
}

impl Stamp {
    pub(crate) fn of(path: &Path) -> Self {
        Self(path.metadata().ok().map(|metadata| Facts {
            id: os::file_id(path, &metadata),
            size: metadata.len(),
            modified: metadata.modified().ok(),
            changed: os::changed_at(&metadata),
        }))
    }
}

/// A path, as it was when something was derived from it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Input {
    pub(crate) path: PathBuf,
    stamp: Stamp,
}

impl Input {
    pub(crate) fn now(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { stamp: Stamp::of(&path), path }
    }

    /// For a file that was read at some moment after `start`. If it was saved since, it counts
    /// as changed, because what was read may be the older content.
    pub(crate) fn read_since(path: PathBuf, start: SystemTime) -> Self {
        let mut input = Self::now(path);
        let meanwhile = start..=SystemTime::now();
        let is_file = input.path.is_file();
        input
            .stamp
            .0
            .take_if(|facts| is_file && facts.modified.is_some_and(|at| meanwhile.contains(&at)));
        input
    }

    /// The folder in which a change of it shows.
    pub(crate) fn dir(&self) -> Option<&Path> {
        if self.path.is_dir() { Some(&self.path) } else { self.path.parent() }
    }

    pub(crate) fn has_changed(&self) -> bool {
        Stamp::of(&self.path) != self.stamp
    }
}
