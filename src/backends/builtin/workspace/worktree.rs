//! Turns the paths that callers give into paths that lie in the worktree and outside `.git`.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cap_std::fs::{Dir, File};

use super::call::{Context, Outcome};
use super::spelling::{is_dot_git, plain_path, real_entry, where_it_leads};
use crate::model::names::nearest;
use crate::model::{HideMatcher, Version};
use crate::sys::checkout;

const OUTSIDE: &str = "leads outside the worktree";
const IN_GIT: &str = "belongs to .git, which is closed";
const HIDDEN: &str = "is hidden from this role by its `hide`";
const CONFIG: &str = "the gateway's config";

/// If `error` turns a path away: the key behind that, and the reason without the path.
pub(crate) fn refusal_in(error: &str) -> Option<(&'static str, String)> {
    let line = error.lines().next()?;
    let reason = &line[line.rfind("\" ")? + 2..];
    let is_config = reason.starts_with("is") && reason.contains(CONFIG);
    let found = [HIDDEN, OUTSIDE, IN_GIT].into_iter().find(|it| reason.starts_with(it));
    let why = found.map(str::to_owned).or(is_config.then(|| format!("is {CONFIG}")))?;
    Some((if found == Some(HIDDEN) { "hide" } else { "workspace" }, why))
}

pub(crate) struct Worktree {
    /// On Windows this keeps its `\\?\`, so that long paths beneath it begin the same way.
    pub(super) root: PathBuf,
    /// Files are opened through this, so a link swapped in after a check still cannot lead out.
    pub(super) dir: Dir,
    /// Where `.git` leads, which can be a folder of another name in the worktree.
    pub(super) store: Option<PathBuf>,
    hide: HideMatcher,
    also_hidden: HashSet<PathBuf>,
    /// The configs and the links that lead to them, each in its [`plain_path`]. Only writers ask.
    protected: LazyLock<Vec<PathBuf>, Box<dyn FnOnce() -> Vec<PathBuf> + Send>>,
    /// Whether an error may name another file.
    suggests: bool,
}

impl Worktree {
    pub(super) fn open(context: &Context) -> Outcome<Self> {
        let given = context.worktree.as_deref().ok_or(
            "this caller has no worktree; start the server in a project's folder, \
             or set SA_WORKTREE; over HTTP, issue the token with --worktree",
        )?;
        let failed = |error| format!("cannot open the worktree '{}': {error}", given.display());
        let root = given.canonicalize().map_err(failed)?;
        let dir = Dir::open_ambient_dir(&root, cap_std::ambient_authority()).map_err(failed)?;
        let hide = context.hide.matcher().map_err(|error| format!("`hide`: {error}"))?;
        let top = dunce::simplified(&root);
        let inside =
            context.also_hidden.iter().filter_map(|it| Path::new(it).strip_prefix(top).ok());
        let also_hidden = inside.map(Into::into).collect();
        let configs = context.protected.clone();
        let protected = LazyLock::new(Box::new(move || with_their_links(&configs)) as Box<_>);
        let suggests = context.version >= Version::Two;
        Ok(Self { store: store_of(&root), root, dir, hide, also_hidden, protected, suggests })
    }

    /// The path from the top of the worktree to what `given` names, which need not exist.
    pub(super) fn resolve(&self, given: &str) -> Outcome<PathBuf> {
        self.admit(given, where_it_leads(&self.root.join(given)))
    }

    pub(super) fn resolve_for_writing(&self, given: &str) -> Outcome<PathBuf> {
        let path = self.resolve(given)?;
        if self.protects(&path) {
            return Err(format!("{given:?} is {CONFIG}; ask the user to change it"));
        }
        Ok(path)
    }

    /// As [`Self::resolve`], but a link at its end is not followed.
    pub(super) fn resolve_name(&self, given: &str) -> Outcome<PathBuf> {
        self.admit(given, real_entry(&self.root.join(given)))
    }

    /// Likewise, for what is to be deleted, moved or made by a move.
    pub(super) fn resolve_entry(&self, given: &str) -> Outcome<PathBuf> {
        let path = self.resolve_name(given)?;
        if path.file_name().is_none() {
            return Err(format!("{given:?} is the worktree itself; name something in it"));
        }
        let whole = plain_path(&self.root.join(&path));
        if self.protects(&path) || self.protected.iter().any(|it| it.starts_with(&whole)) {
            return Err(format!("{given:?} is or holds {CONFIG}; ask the user to change it"));
        }
        Ok(path)
    }

    pub(super) fn protects(&self, path: &Path) -> bool {
        let whole = plain_path(&self.root.join(path));
        self.protected.iter().any(|config| whole.starts_with(config))
    }

    fn admit(&self, given: &str, real: io::Result<PathBuf>) -> Outcome<PathBuf> {
        let real = real.map_err(|error| self.failure("find", Path::new(given), &error))?;
        let inside = real
            .strip_prefix(&self.root)
            .map_err(|_| format!("{given:?} {OUTSIDE}, {}", self.root.display()))?;
        let spelt = Path::new(given).strip_prefix(&self.root).unwrap_or(Path::new(given));
        if self.belongs_to_git(inside) || spelt.iter().any(is_dot_git) {
            return Err(format!("{given:?} {IN_GIT}; use the git tools"));
        }
        if self.hides(inside, real.is_dir()) {
            return Err(format!("{given:?} {HIDDEN}"));
        }
        Ok(if inside.as_os_str().is_empty() { ".".into() } else { inside.to_owned() })
    }

    /// Whether listings and searches leave out this path, from the top of the worktree.
    pub(super) fn leaves_out(&self, path: &Path, is_folder: bool) -> bool {
        self.belongs_to_git(path) || self.hides(path, is_folder)
    }

    pub(super) fn hides(&self, path: &Path, is_folder: bool) -> bool {
        let path = path.strip_prefix(".").unwrap_or(path);
        self.hide.hides(path, is_folder) || path.ancestors().any(|it| self.also_hidden.contains(it))
    }

    fn belongs_to_git(&self, path: &Path) -> bool {
        path.iter().any(is_dot_git)
            || self.store.as_ref().is_some_and(|store| self.root.join(path).starts_with(store))
    }

    /// Opens only a regular file: opening a FIFO waits, and a device may never end.
    pub(super) fn open_file(&self, path: &Path) -> io::Result<File> {
        require_regular(&self.dir.metadata(path)?)?;
        self.dir.open(path)
    }

    pub(super) fn failure(&self, verb: &str, path: &Path, error: &io::Error) -> String {
        let is_missing = self.suggests && error.kind() == io::ErrorKind::NotFound;
        let nearest = is_missing.then(|| self.nearest_name(path)).flatten();
        let hint = nearest.map_or(String::new(), |it| format!("; did you mean {it:?}?"));
        format!("cannot {verb} '{}': {error}{hint}", self.root.join(path).display())
    }

    /// `path` with its first missing step corrected, if something there has nearly that name.
    fn nearest_name(&self, path: &Path) -> Option<PathBuf> {
        let steps = path.ancestors().take_while(|step| step.file_name().is_some());
        let missing = steps.take_while(|step| !self.dir.exists(step)).last()?;
        let (folder, typed) = (missing.parent()?, missing.file_name()?.to_string_lossy());
        let entries = self.dir.read_dir(Path::new(".").join(folder)).ok()?.flatten();
        let shown = entries.filter(|entry| {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            !self.leaves_out(&folder.join(entry.file_name()), is_folder)
        });
        let names: Vec<_> = shown.filter_map(|it| it.file_name().into_string().ok()).collect();
        let name = nearest(&typed, names.iter().map(String::as_str))?;
        Some(folder.join(name).join(path.strip_prefix(missing).ok()?).components().collect())
    }
}

pub(super) fn require_regular(metadata: &cap_std::fs::Metadata) -> io::Result<()> {
    if metadata.is_file() {
        Ok(())
    } else if metadata.is_dir() {
        Err(io::Error::other("it is a folder; list_files shows what is in it"))
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

fn with_their_links(configs: &[PathBuf]) -> Vec<PathBuf> {
    let steps = configs.iter().flat_map(|config| {
        let links = config.ancestors().filter(|step| step.is_symlink()).map(real_entry);
        links.chain([where_it_leads(config)]).flatten()
    });
    steps.map(|step| plain_path(&step)).collect()
}

fn store_of(root: &Path) -> Option<PathBuf> {
    let dot_git = root.join(".git");
    let store = if dot_git.is_file() { checkout::follow(&dot_git, "gitdir: ")? } else { dot_git };
    store.canonicalize().ok()
}
