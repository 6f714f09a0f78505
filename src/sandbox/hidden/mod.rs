//! Finds the files that `hide` names, anew before each job.

mod env_values;
mod tree;

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use self::env_values::{EnvValues, MAX_FILES, is_env_file};
use self::tree::{Kind, Tree};
use super::ProcessSpec;
use crate::model::Secrets;
use crate::sys::lane::Lane;
use crate::sys::os::FileId;
use crate::sys::paths::{is_within_any, real_path};
use crate::sys::sync::{PerKey, lock};

/// Each needs rules for all that lies beside it.
const MAX_HIDDEN: usize = 10_000;
const MAX_HIDDEN_BYTES: usize = 4 << 20;

/// Remembers one worktree, so that only what has changed is read again.
pub(crate) struct Finder(Mutex<Memory>);

struct Memory {
    tree: Tree,
    named: Named,
    /// Where each of the named links led.
    targets: Vec<PathBuf>,
    env_values: EnvValues,
    latest: Option<Arc<Hidden>>,
}

/// What the patterns themselves name.
#[derive(Default)]
struct Named {
    paths: BTreeSet<PathBuf>,
    /// Of those paths.
    bytes: usize,
    links: Vec<PathBuf>,
    env_files: Vec<PathBuf>,
}

/// At one moment.
#[derive(Clone, Default)]
pub(crate) struct Hidden {
    /// Resolved, each with all that is beneath it.
    pub(crate) paths: BTreeSet<PathBuf>,
    /// Those of them that no pattern names: what a hidden link leads to, and a file's other names.
    pub(crate) aliases: BTreeSet<PathBuf>,
    /// The values in hidden env files.
    pub(crate) secrets: Secrets,
    /// Differs once the kernel's rules would, which follow each file beside a hidden one.
    pub(super) layout: u64,
}

/// What is hidden from one call. Until it is dropped, the executor need not search again.
#[derive(Default)]
pub(crate) struct Search {
    pub(crate) found: Arc<Hidden>,
    _finder: Option<Arc<Finder>>,
}

impl ProcessSpec {
    pub(crate) async fn find_hidden(self: &Arc<Self>) -> io::Result<Search> {
        if self.hide.is_none() {
            return Ok(Search::default());
        }
        let spec = self.clone();
        let search = move || {
            let finder = Finder::of(&spec)?;
            let found = finder.as_ref().map(|finder| finder.look()).transpose()?;
            Ok(Search { found: found.unwrap_or_default(), _finder: finder })
        };
        let found = Lane::of(self.tenant.as_str()).run(search).await;
        found.unwrap_or_else(|stalled| Err(cannot_find(stalled)))
    }
}

impl Finder {
    /// `None` if nothing is to be hidden.
    pub(super) fn of(spec: &ProcessSpec) -> io::Result<Option<Arc<Self>>> {
        static ALL: PerKey<Finder> = PerKey::new();
        let Some(hide) = &spec.hide else { return Ok(None) };
        let make = || {
            let tree = Tree::new(hide.worktree.clone(), hide.lists.matcher().map_err(cannot_find)?);
            let (named, targets, env_values, latest) = Default::default();
            Ok(Self(Mutex::new(Memory { tree, named, targets, env_values, latest })))
        };
        ALL.try_get(&format!("{:?}", (&spec.tenant, hide)), make).map(Some)
    }

    /// Blocks.
    pub(super) fn look(&self) -> io::Result<Arc<Hidden>> {
        let Memory { tree, named, targets, env_values, latest } = &mut *lock(&self.0);
        let known = latest.take();
        let known =
            tree.refresh().map_err(cannot_find).map(|changed| known.filter(|_| !changed))?;
        if known.is_none() {
            *named = Named::within(tree)?;
        }
        // A link may lead out of the tree, where no change is seen.
        let now: Vec<_> = named.links.iter().map(|link| real_path(link)).collect();
        let known = known.filter(|_| now == *targets);
        *targets = now;
        let is_new = env_values.refresh(&named.env_files) || known.is_none();
        let mut hidden = known.unwrap_or_else(|| Hidden::of(tree, named, targets).into());
        if is_new {
            Arc::make_mut(&mut hidden).secrets = env_values.secrets.clone();
        }
        Ok(latest.insert(hidden).clone())
    }
}

impl Named {
    fn within(tree: &Tree) -> io::Result<Self> {
        let mut named = Self::default();
        for (path, folder) in tree.folders() {
            // Its files may be opened by name, and nobody knows their names.
            if folder.is_closed && !folder.is_hidden {
                named.add(path.clone())?;
            }
            for entry in folder.entries.iter().filter(|entry| entry.is_hidden) {
                let path = || path.join(&entry.name);
                let has_room = named.env_files.len() < MAX_FILES;
                if has_room && entry.kind != Kind::Folder && is_env_file(&entry.name) {
                    named.env_files.push(path());
                }
                if !folder.is_hidden {
                    named.links.extend((entry.kind == Kind::Link).then(path));
                    named.add(path())?;
                }
            }
        }
        Ok(named)
    }

    fn add(&mut self, path: PathBuf) -> io::Result<()> {
        self.bytes += path.as_os_str().len();
        self.paths.insert(path);
        let why = if self.paths.len() > MAX_HIDDEN {
            format!("over {MAX_HIDDEN} match")
        } else if self.bytes > MAX_HIDDEN_BYTES {
            format!("their paths take over {} MiB", MAX_HIDDEN_BYTES >> 20)
        } else {
            return Ok(());
        };
        Err(cannot_find(format!("{why}; name their folders in place of the files")))
    }
}

impl Hidden {
    fn of(tree: &Tree, named: &Named, targets: &[PathBuf]) -> Self {
        // A stranger's link must not take /usr away, so outside the tree only a file counts.
        let targets = targets.iter().filter(|it| it.starts_with(&tree.root) || it.is_file());
        let aliases = targets.cloned().collect();
        let mut hidden = Self { paths: &named.paths | &aliases, aliases, ..Self::default() };
        let other_names = hidden.other_names(tree);
        hidden.paths.extend(other_names.iter().cloned());
        hidden.aliases.extend(other_names);

        let mut layout = DefaultHasher::new();
        hidden.paths.hash(&mut layout);
        for (path, folder) in tree.folders() {
            if folder.is_hidden || holds_any(path, &hidden.paths) {
                (path, &folder.entries).hash(&mut layout);
            }
        }
        Self { layout: layout.finish(), ..hidden }
    }

    /// `path` must be resolved.
    pub(crate) fn covers(&self, path: &Path) -> bool {
        is_within_any(path, &self.paths)
    }

    /// The kernel grants a file, not a name, so one that shows would open a hidden one too.
    fn other_names(&self, tree: &Tree) -> Vec<PathBuf> {
        let named = tree.files().filter(|(_, entry)| entry.is_hidden);
        let named = named.filter_map(|(folder, it)| Some((it.inode?, &**folder, &*it.name)));
        let aliases = self.aliases.iter();
        let aliases =
            aliases.filter_map(|it| Some((tree.inode_of(it)?, it.parent()?, it.file_name()?)));
        // Borrowed, since a hidden folder may hold any number of files.
        let mut hidden = Vec::from_iter(named.chain(aliases));
        hidden.sort_unstable_by_key(|&(inode, ..)| inode);
        // Numbers repeat from one file system to the next.
        let shown = tree.files().filter(|(_, entry)| !entry.is_hidden);
        let twins = shown.filter_map(|(folder, entry)| {
            let (inode, path) = (entry.inode?, || folder.join(&entry.name));
            let from_first = &hidden[hidden.partition_point(|it| it.0 < inode)..];
            let mut twins = from_first.iter().take_while(|it| it.0 == inode);
            twins
                .any(|(_, folder, name)| FileId::of(&folder.join(name)) == FileId::of(&path()))
                .then(path)
        });
        twins.collect()
    }
}

/// Whether `folder` is one of `paths`, or above one.
pub(super) fn holds_any(folder: &Path, paths: &BTreeSet<PathBuf>) -> bool {
    let from = (std::ops::Bound::Included(folder), std::ops::Bound::Unbounded);
    paths.range::<Path, _>(from).next().is_some_and(|path| path.starts_with(folder))
}

fn cannot_find(why: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("the files that `hide` names cannot all be found: {why}"))
}
