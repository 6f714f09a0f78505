//! Which Python runs a folder, and with which packages.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The interpreter that a folder asks for.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Python {
    /// A path, or a name to look up on `PATH`.
    pub(crate) program: PathBuf,
    /// One that `sync` has made from it. A package's build may have written anything there, so it
    /// runs only in a role.
    pub(crate) environment: Option<PathBuf>,
    pub(crate) preload: Vec<String>,
}

impl Python {
    pub(crate) fn new(program: PathBuf, preload: Vec<String>) -> Self {
        Self { program, environment: None, preload }
    }
}

/// uv judges the rest. This refuses what it would take for an option, a path or a variable.
pub(crate) fn check_requirement(text: &str) -> Result<(), String> {
    let is_plain = text.trim().starts_with(|it: char| it.is_ascii_alphanumeric())
        && !text.contains(char::is_control)
        && !text.contains(['\\', '$'])
        && !text.split_whitespace().any(|word| word.starts_with(['-', '#']));
    is_plain.then_some(()).ok_or_else(|| {
        format!("{text:?} is not a requirement; write it as in \"httpx\" or \"pandas>=2\"")
    })
}
