//! Where a git checkout keeps its parts, learnt without running git.

use std::path::{Path, PathBuf};

use bytesize::ByteSize;

use crate::files;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Checkout {
    pub(crate) top: PathBuf,
    /// The objects and refs, which all worktrees of a repository share.
    pub(crate) store: PathBuf,
}

impl Checkout {
    /// The nearest checkout at or above `dir`, with symbolic links resolved.
    pub(crate) fn containing(dir: &Path) -> Option<Self> {
        let dir = dir.canonicalize().ok()?;
        let top = dir.ancestors().find(|dir| dir.join(".git").exists())?;
        let dot_git = top.join(".git");
        if dot_git.symlink_metadata().ok()?.is_dir() {
            return Some(Self { top: top.to_owned(), store: dot_git });
        }
        // Whoever can write the worktree can point this file anywhere, so the store must agree.
        let own = follow(&dot_git, "gitdir: ")?;
        let store = follow(&own.join("commondir"), "")?;
        let agrees = follow(&own.join("gitdir"), "")? == dot_git
            && own.parent() == Some(&store.join("worktrees"));
        agrees.then(|| Self { top: top.to_owned(), store })
    }
}

/// Git's pointer files hold one path, relative to their own folder.
fn follow(pointer: &Path, prefix: &str) -> Option<PathBuf> {
    pointer.is_file().then_some(())?;
    let text = files::read_text(pointer, ByteSize::kib(8)).ok()?;
    pointer.parent()?.join(text.strip_prefix(prefix)?.trim_end()).canonicalize().ok()
}
