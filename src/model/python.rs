//! Which Python runs a folder.

use std::path::PathBuf;

/// The interpreter that a folder asks for.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Python {
    /// A path, or a name to look up on `PATH`.
    pub(crate) program: PathBuf,
    pub(crate) preload: Vec<String>,
}
