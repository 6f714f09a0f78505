//! A process and its sandbox hold on to files and folders, not to their names. So one that was
//! deleted and made again, or replaced by a rename, calls for new processes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::ProcessSpec;
use super::confinement::SYSTEM_READ;
use crate::sys::lane::{Lane, Stalled};
use crate::sys::os::{FileId, Stamp};
use crate::sys::paths::real_path;
use crate::sys::sync::lock;

/// The system's other grants are folders that stay.
const SETTINGS: &str = "/etc";
/// A folder's time moves in steps, so a second change within one step would not show.
const CLOCK_STEP: Duration = Duration::from_millis(50);

type Anchor = (PathBuf, Option<FileId>);

pub(crate) struct Anchors {
    owner: String,
    /// Looked at before each job.
    own: Vec<Anchor>,
    /// The system's settings are many, and are looked at only once their folders have changed.
    settings: Vec<Anchor>,
    settings_folders: Mutex<Option<Vec<(PathBuf, Stamp)>>>,
}

impl Anchors {
    /// As they are now. Blocks.
    pub(crate) fn of(spec: &ProcessSpec) -> Arc<Self> {
        let mut own: BTreeSet<&Path> =
            spec.dirs.iter().chain([&spec.cwd]).map(|it| &**it).collect();
        let mut settings = Vec::new();
        if let Some(files) = &spec.confinement.files {
            let is_covered =
                |path: &Path| files.readable().any(|it| it != path && path.starts_with(it));
            let granted = files.read.iter().chain(&files.programs).map(|it| &**it);
            own.extend(
                granted.filter(|path| !is_covered(path)).chain(files.write.iter().map(|it| &**it)),
            );
            settings
                .extend(SYSTEM_READ.iter().map(Path::new).filter(|it| it.starts_with(SETTINGS)));
            // What a link leads to is replaced in another folder.
            own.extend(settings.iter().filter(|it| it.is_symlink() && !is_covered(&real_path(it))));
        }
        let now = |path: &Path| (path.to_owned(), id(Stamp::of(path)));
        Arc::new(Self {
            owner: spec.tenant.to_string(),
            own: own.into_iter().map(now).collect(),
            settings: settings.into_iter().map(now).collect(),
            settings_folders: Mutex::default(),
        })
    }

    /// Whether each name still leads where it did.
    pub(crate) async fn hold(self: &Arc<Self>) -> Result<bool, Stalled> {
        if self.surely_hold() {
            return Ok(true);
        }
        let anchors = self.clone();
        Lane::of(&self.owner).run(move || anchors.look()).await
    }

    fn surely_hold(&self) -> bool {
        let is_quiet = |(path, stamp): &(PathBuf, Stamp)| {
            Stamp::if_cached(path).flatten().as_ref() == Some(stamp)
        };
        lock(&self.settings_folders).as_ref().is_some_and(|folders| folders.iter().all(is_quiet))
            && self.own.iter().all(|(path, known)| Stamp::if_cached(path).map(id) == Some(*known))
    }

    fn look(&self) -> bool {
        let folders: BTreeSet<_> = self.settings.iter().filter_map(|it| it.0.parent()).collect();
        let stamped = |folder: &Path| Some((folder.to_owned(), Stamp::of(folder)?));
        let folders: Vec<_> = folders.into_iter().filter_map(stamped).collect();
        let is_fresh = |(_, stamp): &(_, Stamp)| {
            stamp.modified.and_then(|at| at.elapsed().ok()).is_some_and(|age| age < CLOCK_STEP)
        };
        let are_settled = !folders.iter().any(is_fresh);
        let mut all = self.own.iter().chain(&self.settings);
        let hold = all.all(|(path, known)| id(Stamp::of(path)) == *known);
        *lock(&self.settings_folders) = (hold && are_settled).then_some(folders);
        hold
    }
}

fn id(stamp: Option<Stamp>) -> Option<FileId> {
    stamp.map(|stamp| stamp.id)
}
