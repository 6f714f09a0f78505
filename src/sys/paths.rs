//! Paths in the forms that can be compared and stored.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// `path` with its symbolic links resolved, as far as it exists.
///
/// `dunce` leaves out the `\\?\` that Windows would put first, which git and cmd.exe cannot read.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    let existing = |ancestor: &Path| {
        let rest = path.strip_prefix(ancestor).ok()?;
        Some(dunce::canonicalize(ancestor).ok()?.components().chain(rest.components()).collect())
    };
    path.ancestors().find_map(existing).unwrap_or_else(|| path.to_owned())
}

/// Whether `path` is one of `paths`, or beneath one.
pub(crate) fn is_within_any(path: &Path, paths: &BTreeSet<PathBuf>) -> bool {
    path.ancestors().any(|it| paths.contains(it))
}

/// As a path is written in a file that every platform reads.
pub(crate) fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
