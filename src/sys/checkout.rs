//! Where a git checkout keeps its parts, learnt without running git.

use std::path::{Path, PathBuf};

use bytesize::ByteSize;

use super::files;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Checkout {
    pub(crate) top: PathBuf,
    /// Its own HEAD and index. In a main checkout, that is the store.
    pub(crate) own: PathBuf,
    /// The objects and refs, which all worktrees of a repository share.
    pub(crate) store: PathBuf,
}

impl Checkout {
    /// The nearest checkout at or above `dir`, with symbolic links resolved.
    pub(crate) fn containing(dir: &Path) -> Option<Self> {
        let dir = dunce::canonicalize(dir).ok()?;
        let top = dir.ancestors().find(|dir| dir.join(".git").exists())?;
        let dot_git = top.join(".git");
        if dot_git.symlink_metadata().ok()?.is_dir() {
            return Some(Self { top: top.to_owned(), own: dot_git.clone(), store: dot_git });
        }
        // Whoever can write the worktree can point this file anywhere, so the store must agree.
        let own = follow(&dot_git, "gitdir: ")?;
        if is_submodule_store(&own, top) {
            return Some(Self { top: top.to_owned(), store: own.clone(), own });
        }
        let store = follow(&own.join("commondir"), "")?;
        let agrees = follow(&own.join("gitdir"), "")? == dot_git
            && own.parent() == Some(&store.join("worktrees"));
        agrees.then(|| Self { top: top.to_owned(), own, store })
    }

    /// The top of the repository's first checkout. A bare one has none, and gives its store.
    pub(crate) fn main_top(&self) -> &Path {
        match self.store.parent().filter(|_| self.store.ends_with(".git")) {
            _ if self.own == self.store => &self.top,
            main => main.unwrap_or(&self.store),
        }
    }

    /// What stands for the resolved `path` of this checkout in the main one.
    pub(crate) fn in_main(&self, path: &Path) -> PathBuf {
        let rest = path.strip_prefix(&self.top).unwrap_or(path);
        self.main_top().components().chain(rest.components()).collect()
    }
}

/// A submodule's store names its checkout in its config.
fn is_submodule_store(store: &Path, top: &Path) -> bool {
    let config = Some(store.join("config")).filter(|config| config.is_file());
    let config = config
        .and_then(|config| files::read_text(&config, ByteSize::mib(1)).ok())
        .unwrap_or_default();
    let mut named = config.lines().filter_map(|line| line.trim().strip_prefix("worktree = "));
    named.any(|path| dunce::canonicalize(store.join(path)).is_ok_and(|path| path == top))
}

/// Git's pointer files hold one path, relative to their own folder.
pub(crate) fn follow(pointer: &Path, prefix: &str) -> Option<PathBuf> {
    pointer.is_file().then_some(())?;
    let text = files::read_text(pointer, ByteSize::kib(8)).ok()?;
    dunce::canonicalize(pointer.parent()?.join(text.strip_prefix(prefix)?.trim_end())).ok()
}

#[cfg(test)]
mod tests;
