//! The names in a worktree, kept current by reading again only the folders that have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::model::HideMatcher;
use crate::sys::os::{FileId, FolderWatch, Stamp, listed_inode};

const MAX_ENTRIES: usize = 2_000_000;
/// Watching pays only for a tree of some size that is looked at again and again.
const WATCH_FROM_FOLDERS: usize = 32;
const WATCH_FROM_LOOK: usize = 8;

pub(super) struct Tree {
    pub(super) root: PathBuf,
    root_id: Option<FileId>,
    matcher: HideMatcher,
    folders: BTreeMap<PathBuf, Folder>,
    entries: usize,
    looks: usize,
    watch: Option<FolderWatch>,
    /// Those whose changes show only in their stamps.
    unwatched: BTreeSet<PathBuf>,
}

pub(super) struct Folder {
    /// `None` if a change might not show in it.
    stamp: Option<Stamp>,
    /// In order.
    pub(super) entries: Vec<Entry>,
    pub(super) is_hidden: bool,
    /// Whether the gateway may not list it.
    pub(super) is_closed: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Entry {
    pub(super) name: OsString,
    pub(super) inode: Option<u64>,
    pub(super) kind: Kind,
    /// By its own name, or by a folder above.
    pub(super) is_hidden: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Kind {
    File,
    Folder,
    Link,
}

impl Tree {
    pub(super) fn new(root: PathBuf, matcher: HideMatcher) -> Self {
        let (root_id, folders, entries, looks, watch, unwatched) = Default::default();
        Self { root, root_id, matcher, folders, entries, looks, watch, unwatched }
    }

    pub(super) fn folders(&self) -> impl Iterator<Item = (&PathBuf, &Folder)> {
        self.folders.iter()
    }

    /// Each with its folder.
    pub(super) fn files(&self) -> impl Iterator<Item = (&PathBuf, &Entry)> {
        let all = self.folders().flat_map(|(path, it)| it.entries.iter().map(move |it| (path, it)));
        all.filter(|(_, entry)| entry.kind == Kind::File)
    }

    pub(super) fn inode_of(&self, path: &Path) -> Option<u64> {
        let entries = &self.folders.get(path.parent()?)?.entries;
        entries.iter().find(|entry| Some(&*entry.name) == path.file_name())?.inode
    }

    /// Says whether any name has changed. After an error, the next try starts from nothing.
    pub(super) fn refresh(&mut self) -> io::Result<bool> {
        let root_id = FileId::of(&self.root);
        let mut pending = Vec::new();
        if root_id.is_none() || root_id != self.root_id {
            self.forget(&self.root.clone());
            pending.push((self.root.clone(), false));
        }
        self.root_id = None;
        let mut has_changed = !pending.is_empty();
        // The topmost comes first, since it may take those beneath it away.
        for path in self.outdated() {
            if let Some(is_hidden) = self.folders.get(&path).map(|folder| folder.is_hidden) {
                has_changed |= self.read(path, is_hidden, &mut pending)?;
            }
        }
        while let Some((path, is_hidden)) = pending.pop() {
            self.read(path, is_hidden, &mut pending)?;
        }
        self.root_id = root_id;
        Ok(has_changed)
    }

    fn outdated(&mut self) -> BTreeSet<PathBuf> {
        self.looks += 1;
        let mut outdated = match self.watch.as_mut().map(FolderWatch::changed) {
            Some(Some(changed)) => changed,
            Some(None) => {
                (self.watch, self.looks) = (None, 0);
                self.unwatched = self.folders.keys().cloned().collect();
                BTreeSet::new()
            }
            None => BTreeSet::new(),
        };
        let mut unwatched = std::mem::take(&mut self.unwatched);
        let is_due = self.looks.is_multiple_of(WATCH_FROM_LOOK);
        let starts = self.watch.is_none() && is_due && self.folders.len() >= WATCH_FROM_FOLDERS;
        if starts {
            self.watch = FolderWatch::new();
        }
        unwatched.retain(|path| {
            // The watch comes before the stamp, so that no change falls between them.
            let is_watched = starts && self.watch.as_mut().is_some_and(|watch| watch.add(path));
            let known = self.folders.get(path).and_then(|folder| folder.stamp.as_ref());
            if known.is_none() || known != Stamp::of(path).as_ref() {
                outdated.insert(path.clone());
            }
            !is_watched
        });
        self.unwatched = unwatched;
        outdated
    }

    /// Adds its new subfolders to `pending`, and says whether its names have changed.
    fn read(
        &mut self,
        path: PathBuf,
        is_hidden: bool,
        pending: &mut Vec<(PathBuf, bool)>,
    ) -> io::Result<bool> {
        let is_watched = self.watch.as_mut().is_some_and(|watch| watch.add(&path));
        let stamp = Stamp::of(&path).filter(Stamp::is_settled);
        let (entries, is_closed) = match self.list(&path, is_hidden) {
            Ok(entries) => (entries, false),
            Err(error) => match error.kind() {
                io::ErrorKind::PermissionDenied | io::ErrorKind::InvalidFilename => (vec![], true),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => (vec![], false),
                _ => return Err(io::Error::other(format!("{}: {error}", path.display()))),
            },
        };
        let (old, was_closed) =
            self.folders.remove(&path).map(|it| (it.entries, it.is_closed)).unwrap_or_default();
        let only_in = |these: &[Entry], those: &[Entry]| -> Vec<_> {
            let folders = these.iter().filter(|it| it.kind == Kind::Folder && it.name != ".git");
            let only = folders.filter(|entry| those.binary_search(entry).is_err());
            only.map(|entry| (path.join(&entry.name), entry.is_hidden)).collect()
        };
        only_in(&old, &entries).iter().for_each(|(gone, _)| self.forget(gone));
        pending.extend(only_in(&entries, &old));
        self.entries = self.entries + entries.len() - old.len();
        match is_watched && !is_closed {
            true => self.unwatched.remove(&path),
            false => self.unwatched.insert(path.clone()),
        };
        let has_changed = entries != old || is_closed != was_closed;
        self.folders.insert(path, Folder { stamp, entries, is_hidden, is_closed });
        if self.entries > MAX_ENTRIES {
            let why = format!("the worktree has over {MAX_ENTRIES} files; use a smaller one");
            return Err(io::Error::other(why));
        }
        Ok(has_changed)
    }

    fn list(&self, folder: &Path, is_hidden: bool) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        let mut path = folder.strip_prefix(&self.root).unwrap_or(folder).to_owned();
        for entry in fs::read_dir(folder)?.take(MAX_ENTRIES + 1) {
            let entry = entry?;
            let kind = match entry.file_type() {
                Ok(kind) if kind.is_dir() => Kind::Folder,
                Ok(kind) if kind.is_symlink() => Kind::Link,
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                kind => kind.map(|_| Kind::File)?,
            };
            let name = entry.file_name();
            path.push(&name);
            // "secrets/" is meant for a link to a folder too.
            let is_folder = kind == Kind::Folder || kind == Kind::Link && entry.path().is_dir();
            let is_hidden = is_hidden || self.matcher.names(&path, is_folder);
            path.pop();
            entries.push(Entry { name, inode: listed_inode(&entry), kind, is_hidden });
        }
        entries.sort_unstable();
        Ok(entries)
    }

    fn forget(&mut self, top: &Path) {
        let beneath = self.folders.range(top.to_owned()..).map(|(path, _)| path);
        let beneath: Vec<_> = beneath.take_while(|path| path.starts_with(top)).cloned().collect();
        for path in beneath {
            self.entries -= self.folders.remove(&path).map_or(0, |folder| folder.entries.len());
            self.unwatched.remove(&path);
        }
    }
}
