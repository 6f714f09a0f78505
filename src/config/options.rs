//! What the command line adds to the config.

use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Debug, Default)]
pub(crate) struct Options {
    pub(crate) config: Option<PathBuf>,
    pub(crate) no_config: bool,
    /// Whether a role was asked for, even by an empty or unknown name.
    pub(crate) wants_role: bool,
    pub(crate) path: Option<PathBuf>,
    pub(crate) recursive: bool,
    pub(crate) python: Option<PathBuf>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) base_class_is_pinned: bool,
    pub(crate) audit: Option<PathBuf>,
    /// For writing a new lock, which the old one must not hold back.
    pub(crate) ignore_lock: bool,
    pub(crate) chat_url: Option<String>,
    /// Whether callers are elsewhere, so that the gateway's own folder is not their worktree.
    pub(crate) remote: bool,
}

impl Options {
    /// The PATH, when it is an AGENTS.md or the like rather than agents.
    pub(crate) fn named_markdown(&self) -> Option<&Path> {
        let is_markdown = |path: &&Path| {
            path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md")) && !path.is_dir()
        };
        self.path.as_deref().filter(is_markdown)
    }
}
