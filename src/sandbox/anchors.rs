//! A process and its sandbox hold on to files and folders, not to their names. So one that was
//! deleted and made again, or replaced by a rename, calls for new processes.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::hidden::{Finder, Hidden};
use super::{ProcessSpec, system};
use crate::sys::lane::{Lane, Stalled};
use crate::sys::os::{FileId, Stamp};
use crate::sys::paths::real_path;
use crate::sys::sync::lock;

/// The system's other grants are folders that stay.
const SETTINGS: &str = "/etc";

type Anchor = (PathBuf, Option<FileId>);

pub(crate) struct Anchors {
    owner: String,
    /// Looked at before each job.
    own: Vec<Anchor>,
    /// The system's settings are many, and are looked at only once their folders have changed.
    settings: Vec<Anchor>,
    settings_folders: Mutex<Option<Vec<(PathBuf, Stamp)>>>,
    /// Kept also where the kernel enforces nothing, so that the next call need not search again.
    finder: Option<Arc<Finder>>,
    /// What the kernel is to keep the processes from.
    hidden: Option<Arc<Hidden>>,
}

impl Anchors {
    /// As they are now. Blocks.
    pub(crate) fn of(spec: &ProcessSpec) -> io::Result<Arc<Self>> {
        let finder = Finder::of(spec)?;
        let hidden = finder.as_ref().filter(|_| spec.enforces_hide());
        let hidden = hidden.map(|finder| finder.look()).transpose()?;
        let mut own: BTreeSet<&Path> =
            spec.dirs.iter().chain([&spec.cwd]).map(|it| &**it).collect();
        let mut settings = Vec::new();
        if let Some(files) = &spec.confinement.files {
            let is_covered =
                |path: &Path| files.readable().any(|it| it != path && path.starts_with(it));
            let granted = files.read.iter().chain(&files.programs).map(|it| &**it);
            let (more_settings, others): (Vec<_>, Vec<_>) =
                granted.filter(|path| !is_covered(path)).partition(|it| is_setting(it));
            own.extend(others.into_iter().chain(files.write.iter().map(|it| &**it)));
            settings
                .extend(system::readable().filter(|it| is_setting(it)).map(|it| -> &Path { it }));
            settings.extend(more_settings);
            // What a link leads to is replaced in another folder.
            own.extend(settings.iter().filter(|it| it.is_symlink() && !is_covered(&real_path(it))));
        }
        let now = |path: &Path| (path.to_owned(), id(Stamp::of(path)));
        Ok(Arc::new(Self {
            owner: spec.tenant.to_string(),
            own: own.into_iter().map(now).collect(),
            settings: settings.into_iter().map(now).collect(),
            settings_folders: Mutex::default(),
            finder,
            hidden,
        }))
    }

    pub(crate) fn hidden(&self) -> Vec<OsString> {
        self.hidden.iter().flat_map(|hidden| &hidden.paths).map(Into::into).collect()
    }

    /// Whether each name still leads where it did, and the same files are hidden among the same others.
    pub(crate) async fn hold(self: &Arc<Self>) -> Result<bool, Stalled> {
        if self.hidden.is_none() && self.names_surely_hold() {
            return Ok(true);
        }
        let anchors = self.clone();
        Lane::of(&self.owner).run(move || anchors.look()).await
    }

    fn names_surely_hold(&self) -> bool {
        let is_quiet = |(path, stamp): &(PathBuf, Stamp)| {
            Stamp::if_cached(path).flatten().as_ref() == Some(stamp)
        };
        lock(&self.settings_folders).as_ref().is_some_and(|all| all.iter().all(is_quiet))
            && self.own.iter().all(|(path, known)| Stamp::if_cached(path).map(id) == Some(*known))
    }

    fn look(&self) -> bool {
        let hides_the_same = |(finder, known): (&Arc<Finder>, &Arc<Hidden>)| {
            finder.look().is_ok_and(|now| now.layout == known.layout)
        };
        self.finder.as_ref().zip(self.hidden.as_ref()).is_none_or(hides_the_same)
            && (self.names_surely_hold() || self.names_hold())
    }

    fn names_hold(&self) -> bool {
        let folders: BTreeSet<_> = self.settings.iter().filter_map(|it| it.0.parent()).collect();
        let stamped = |folder: &Path| Some((folder.to_owned(), Stamp::of(folder)?));
        let folders: Vec<_> = folders.into_iter().filter_map(stamped).collect();
        let are_settled = folders.iter().all(|(_, stamp)| stamp.is_settled());
        let mut all = self.own.iter().chain(&self.settings);
        let hold = all.all(|(path, known)| id(Stamp::of(path)) == *known);
        *lock(&self.settings_folders) = (hold && are_settled).then_some(folders);
        hold
    }
}

fn is_setting(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.starts_with(SETTINGS))
}

fn id(stamp: Option<Stamp>) -> Option<FileId> {
    stamp.map(|stamp| stamp.id)
}
