//! Turns the paths that callers give into paths that lie in the worktree and outside `.git`.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use cap_std::fs::{Dir, File};

use super::call::{Context, Outcome};
use crate::model::HideMatcher;
use crate::sys::files;

/// As many as Linux follows in one path.
const MAX_LINKS: u8 = 40;

pub(super) struct Worktree {
    /// On Windows this keeps its `\\?\`, so that long paths beneath it begin the same way.
    pub(super) root: PathBuf,
    /// Files are opened through this, so a link swapped in after a check still cannot lead out.
    pub(super) dir: Dir,
    /// Where `.git` leads, which can be a folder of another name in the worktree.
    store: Option<PathBuf>,
    hide: HideMatcher,
    also_hidden: HashSet<PathBuf>,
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
        Ok(Self { store: store_of(&root), root, dir, hide, also_hidden })
    }

    /// The path from the top of the worktree to what `given` names, which need not exist.
    pub(super) fn resolve(&self, given: &str) -> Outcome<PathBuf> {
        let real = real_path(&self.root.join(given), MAX_LINKS)
            .map_err(|error| self.failure("find", Path::new(given), &error))?;
        let inside = real.strip_prefix(&self.root).map_err(|_| {
            format!("{given:?} leads outside the worktree, {}", self.root.display())
        })?;
        let spelt = Path::new(given).strip_prefix(&self.root).unwrap_or(Path::new(given));
        if self.belongs_to_git(inside) || spelt.iter().any(is_dot_git) {
            return Err(format!("{given:?} belongs to .git, which is closed; use the git tools"));
        }
        if self.hides(inside, real.is_dir()) {
            return Err(format!("{given:?} is hidden from this role by its `hide`"));
        }
        Ok(if inside.as_os_str().is_empty() { ".".into() } else { inside.to_owned() })
    }

    pub(super) fn resolve_for_writing(&self, given: &str, context: &Context) -> Outcome<PathBuf> {
        let path = self.resolve(given)?;
        let fold = |path: &Path| path.iter().map(plain_name).collect::<PathBuf>();
        let target = fold(&self.root.join(&path));
        let mut configs =
            context.protected.iter().filter_map(|config| real_path(config, MAX_LINKS).ok());
        if configs.any(|config| target.starts_with(fold(&config))) {
            return Err(format!("{given:?} is the gateway's config; ask the user to change it"));
        }
        Ok(path)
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
        format!("cannot {verb} '{}': {error}", self.root.join(path).display())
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

/// One spelling for all that some file system takes for the same name: any case, and on Windows
/// also `name.` and `name::$DATA`.
fn plain_name(name: &OsStr) -> String {
    let name = name.to_string_lossy();
    name.split(':').next().unwrap_or_default().trim_end_matches(['.', ' ']).to_lowercase()
}

/// `GIT~1` is its short name on Windows.
fn is_dot_git(name: &OsStr) -> bool {
    matches!(plain_name(name).as_str(), ".git" | "git~1")
}

fn store_of(root: &Path) -> Option<PathBuf> {
    let mut store = root.join(".git");
    if store.is_file() {
        let pointer = files::read_text(&store, ByteSize::kib(8)).ok()?;
        store = root.join(pointer.strip_prefix("gitdir: ")?.trim_end());
    }
    store.canonicalize().ok()
}

/// Like `canonicalize`, for a path whose end, or whose link's target, may not exist yet.
fn real_path(path: &Path, links_left: u8) -> io::Result<PathBuf> {
    let missing = match path.canonicalize() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => error,
        found => return found,
    };
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return Err(missing);
    };
    let parent = real_path(parent, links_left)?;
    match (parent.join(name).read_link(), links_left.checked_sub(1)) {
        (Ok(target), Some(links_left)) => real_path(&parent.join(target), links_left),
        (Ok(_), None) => Err(missing),
        (Err(_), _) => Ok(parent.join(name)),
    }
}
