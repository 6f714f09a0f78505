//! Which files a role's processes may touch.

use std::env;
use std::path::{Component, Path, PathBuf};

use bytesize::ByteSize;

use super::confinement::OWN_PROC;
use super::confinement::SHARED_MEMORY;
use super::{Files, system};
use crate::config::{IsolatedEnv, Level, Place, Role, Version};
use crate::sys::ambient;
use crate::sys::checkout::Checkout;
use crate::sys::files;
use crate::sys::paths::real_path;

/// What a commit in a linked worktree writes. The store's config and hooks are not among them.
const WRITTEN_BY_COMMIT: [&str; 4] = ["objects", "refs", "logs", "reftable"];
const LFS: &str = "lfs";

/// What a job that writes its worktree may write of the repository's store.
pub(super) fn writers_parts(checkout: &Checkout, version: Version, runs_git: bool) -> Vec<PathBuf> {
    let Checkout { store, own, .. } = checkout;
    let lfs = (runs_git || version >= Version::Two).then_some(LFS);
    let shared = WRITTEN_BY_COMMIT.into_iter().chain(lfs).map(|part| store.join(part));
    // In a main checkout this is the store itself, which only our own git tools get from a subfolder.
    shared.chain((own != store || runs_git).then(|| own.clone())).collect()
}

pub(super) struct Grants<'a> {
    pub(super) role: &'a Role,
    pub(super) own: &'a IsolatedEnv,
    pub(super) version: Version,
    pub(super) level: Level,
    /// Resolved.
    pub(super) worktree: Option<&'a Path>,
    /// Whether the job is git, which looks at the whole checkout even from a subfolder.
    pub(super) runs_git: bool,
    /// With tenants, the folder that all of this one's repositories lie beneath.
    pub(super) tenants_own: Option<PathBuf>,
}

impl Grants<'_> {
    /// `private_dirs` must be resolved.
    pub(super) fn files(&self, private_dirs: &[PathBuf]) -> Files {
        let limits = &self.own.limits;
        let writes_worktree = self.level >= Level::ReadWrite;
        let mut files = Files {
            read: self.places(&limits.read).chain(self.served()).collect(),
            write: self.places(&limits.write).chain(private_dirs.iter().cloned()).collect(),
            programs: self.programs(),
            listed: Vec::new(),
            needs_metadata: writes_worktree || !limits.write.is_empty(),
            // Tenants could meet there.
            shared_memory: self.tenants_own.is_none(),
            own_proc: limits.read.iter().any(is_own_proc),
        };
        let Some(worktree) = self.worktree else { return files };
        files.shared_memory &= !worktree.starts_with(SHARED_MEMORY);
        if writes_worktree { &mut files.write } else { &mut files.read }.push(worktree.into());
        if let Some(checkout) = self.checkout() {
            if writes_worktree {
                files.write.extend(writers_parts(&checkout, self.version, self.runs_git));
            }
            files.read.push(checkout.store);
            // These also say what is ignored in a subfolder. A link could lead anywhere.
            let above = worktree.ancestors().skip(1).filter(|dir| dir.starts_with(&checkout.top));
            let ignore_files = above.map(|dir| dir.join(".gitignore"));
            files.read.extend(ignore_files.filter(|file| file.is_file() && !file.is_symlink()));
            files.read.extend([if self.runs_git {
                checkout.top
            } else {
                checkout.top.join(".git")
            }]);
        }
        files
    }

    fn checkout(&self) -> Option<Checkout> {
        let is_own = |it: &Checkout| {
            self.tenants_own.iter().all(|own| it.store.starts_with(own) && it.top.starts_with(own))
        };
        // A home folder kept in git is not the repository of all that lies in it.
        let is_meant = |it: &Checkout| !holds_home(&it.top) || Some(&*it.top) == self.worktree;
        Checkout::containing(self.worktree?).filter(is_meant).filter(is_own)
    }

    /// Folders that a first commit would make in the store, which only what exists can be granted.
    pub(super) fn missing_from_store(&self) -> Vec<PathBuf> {
        let commits = self.runs_git && self.level == Level::ReadWrite;
        let Some(Checkout { top, own, store }) = commits.then(|| self.checkout()).flatten() else {
            return Vec::new();
        };
        let attributes = files::read_text(&top.join(".gitattributes"), ByteSize::mib(1));
        let uses_lfs = attributes.is_ok_and(|it| it.contains("filter=lfs"));
        let parts = ["logs"].into_iter().chain(uses_lfs.then_some(LFS)).filter(|_| own != store);
        parts.map(|part| store.join(part)).collect()
    }

    /// A link in the worktree, which may be a stranger's, cannot lead a grant out of it.
    pub(super) fn places(&self, places: &[Place]) -> impl Iterator<Item = PathBuf> {
        places.iter().filter(|place| !is_own_proc(place)).filter_map(|place| {
            let path = real_path(&place.within(self.worktree)?);
            let escapes = match place {
                Place::Fixed(_) => false,
                Place::InWorktree(rest) => {
                    !path.starts_with(self.worktree?)
                        && rest.components().next() != Some(Component::ParentDir)
                }
            };
            (!escapes).then_some(path)
        })
    }

    /// A file that is served alone brings its siblings, unless those are the user's whole home.
    fn served(&self) -> impl Iterator<Item = PathBuf> {
        let folders = self.role.folders.iter().flat_map(|folder| {
            let root = Some(real_path(folder.root())).filter(|root| !holds_home(root));
            root.into_iter().chain([real_path(&folder.path)])
        });
        // Those in the worktree are readable already, and a link there must not lead a grant out.
        let fixed = self.role.commands.iter().filter(|file| matches!(file.place, Place::Fixed(_)));
        folders.chain(
            fixed.filter_map(|file| file.run_dir(self.worktree)).filter(|dir| !holds_home(dir)),
        )
    }

    fn programs(&self) -> Vec<PathBuf> {
        let usual = env::var_os("PATH").unwrap_or_default();
        let usual =
            env::split_paths(&usual).filter(|dir| dir.is_absolute()).map(|dir| real_path(&dir));
        let git =
            self.runs_git.then(|| which::which("git").ok()).flatten().map(|git| real_path(&git));
        let with_prefix =
            self.places(&self.own.path).chain(git.and_then(|git| Some(git.parent()?.into())));
        let with_prefix = with_prefix.flat_map(|dir| {
            let prefix = dir.parent().filter(|_| dir.ends_with("bin")).map(PathBuf::from);
            prefix.into_iter().chain([dir])
        });
        // No config of the first release has a host list, and pip and Java need these under one.
        let is_new = self.version >= Version::Two || self.own.limits.network.host_list().is_some();
        let settings = is_new.then(system::readable_since_version_2);
        let settings = settings.unwrap_or_default();
        usual.chain(with_prefix).chain(settings).filter(|dir| !holds_home(dir)).collect()
    }
}

/// Resolved here, it would be the gateway's.
fn is_own_proc(place: &Place) -> bool {
    matches!(place, Place::Fixed(path) if path.starts_with(OWN_PROC))
}

pub(super) fn holds_home(dir: &Path) -> bool {
    static HOME: std::sync::LazyLock<PathBuf> =
        std::sync::LazyLock::new(|| real_path(&ambient::home()));
    HOME.starts_with(dir)
}
