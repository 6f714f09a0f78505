//! Tells whether a file has changed since something was derived from it.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::lane::{Lane, Stalled};
use super::os::Stamp;

/// A path, as it was when something was derived from it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Input {
    pub(crate) path: PathBuf,
    stamp: Option<Stamp>,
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

    /// Never waits, and says no where it cannot tell.
    pub(crate) fn is_surely_unchanged(&self) -> bool {
        Stamp::if_cached(&self.path).is_some_and(|stamp| stamp == self.stamp)
    }

    /// [`Self::has_changed`] for the runtime, which asks the disk through `owner`'s lane.
    pub(crate) async fn is_stale(&self, owner: &str) -> Result<bool, Stalled> {
        if self.is_surely_unchanged() {
            return Ok(false);
        }
        let input = self.clone();
        Lane::of(owner).run(move || input.has_changed()).await
    }
}
