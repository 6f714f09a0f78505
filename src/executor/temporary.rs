//! Sweeps a role's temporary folder of what a killed call left there, and of what is old.
//!
//! Calls share the folder, and nothing says whose a file is. So a sweep waits for every job that may
//! have made the same files, and for the other gateways that use the folder.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use cap_std::fs::Dir;
use uuid::Uuid;
use walkdir::{DirEntry, WalkDir};

use crate::sandbox::ProcessSpec;
use crate::sys::lane::Lane;
use crate::sys::os::{self, CLOCK_STEP};
use crate::sys::sync::{PerKey, lock};

const MAX_AGE: Duration = Duration::from_secs(24 * 3600);
const AGE_CHECK_EVERY: Duration = Duration::from_secs(3600);
/// Past this, the files of the earliest are left to grow old.
const MAX_DUE: usize = 64;
/// After another gateway was found to use the folder.
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub(super) struct TempFolder {
    path: PathBuf,
    lane: Lane,
    /// Each gateway that uses the folder holds a shared lock on this, which no role can open.
    claim: Mutex<File>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Jobs are numbered as they begin.
    next: u64,
    running: BTreeSet<u64>,
    last_end: Option<SystemTime>,
    last_age_check: Option<SystemTime>,
    last_try: Option<SystemTime>,
    /// Each waits for the jobs below that number.
    due: Vec<(u64, Litter)>,
}

#[derive(Clone, Copy)]
enum Litter {
    UntouchedSince(SystemTime),
    /// A file's times may lag, so one that seems born just before `began` may be the job's too.
    /// That is certain only if it was touched after the job before had ended.
    OfJob {
        began: SystemTime,
        ended: SystemTime,
        last_end: Option<SystemTime>,
    },
}

/// One job's use of the folder.
pub(super) struct Tenure {
    folder: Arc<TempFolder>,
    number: u64,
    began: SystemTime,
    last_end: Option<SystemTime>,
}

impl TempFolder {
    /// Blocks. `None` where there is none to sweep, or its file system has no locks.
    pub(super) fn of(spec: &ProcessSpec) -> Option<Arc<Self>> {
        static ALL: PerKey<TempFolder> = PerKey::new();
        let path = spec.temp_dir.clone()?;
        let claim = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path.with_extension("lock"))
            .ok()?;
        // If another gateway is sweeping, that takes only files from before now.
        let is_claimed = claim.try_lock_shared().is_ok() || claim.lock_shared().is_ok();
        let (lane, key) = (Lane::of(spec.tenant.as_str()), path.to_string_lossy().into_owned());
        let make = || Self { path, lane, claim: claim.into(), state: Mutex::default() };
        is_claimed.then(|| ALL.get(&key, make))
    }

    pub(super) fn enter(self: &Arc<Self>) -> Tenure {
        let (began, mut state) = (SystemTime::now(), lock(&self.state));
        let number = state.next;
        state.next += 1;
        state.running.insert(number);
        let last_end = state.last_end;
        Tenure { folder: self.clone(), number, began, last_end }
    }

    /// Says whether the folder was ours alone.
    fn sweep(&self, litter: &[(u64, Litter)]) -> bool {
        let claim = lock(&self.claim);
        let is_alone = claim.unlock().is_ok() && claim.try_lock().is_ok();
        let _ = claim.unlock().and_then(|()| claim.lock_shared());
        let goes_deep = litter.iter().any(|(_, it)| matches!(it, Litter::OfJob { .. }));
        let depth = if goes_deep { usize::MAX } else { 1 };
        let mut walk = WalkDir::new(&self.path).min_depth(1).max_depth(depth).into_iter();
        while is_alone && let Some(entry) = walk.next() {
            let is_litter = |entry: &DirEntry| litter.iter().any(|(_, it)| it.has(entry));
            let Some(entry) = entry.ok().filter(is_litter) else { continue };
            if entry.file_type().is_dir() {
                walk.skip_current_dir();
            }
            let name = entry.path().strip_prefix(&self.path).unwrap_or(entry.path());
            if let Err(error) = remove(&self.path, name) {
                tracing::warn!("cannot remove the temporary {}: {error}", entry.path().display());
            }
        }
        is_alone
    }
}

impl Tenure {
    /// For when its processes are gone. With `left_litter`, they had no chance to clean up.
    pub(super) async fn end(self, left_litter: bool) {
        let Self { began, last_end, .. } = self;
        let (folder, now) = (self.folder.clone(), SystemTime::now());
        drop(self);
        let ready: Vec<_> = {
            let state = &mut *lock(&folder.state);
            if left_litter {
                state.due.push((state.next, Litter::OfJob { began, ended: now, last_end }));
            }
            if state.last_age_check.is_none_or(|last| last + AGE_CHECK_EVERY < now) {
                state.last_age_check = Some(now);
                state.due.push((state.next, Litter::UntouchedSince(now - MAX_AGE)));
            }
            state.due.drain(..state.due.len().saturating_sub(MAX_DUE));
            let may_try = left_litter || state.last_try.is_none_or(|last| last + RETRY_AFTER < now);
            let oldest = state.running.first().copied().unwrap_or(u64::MAX);
            state.due.extract_if(.., |(below, _)| may_try && *below <= oldest).collect()
        };
        if !ready.is_empty() {
            let lane = folder.lane.clone();
            let sweep = move || {
                if !folder.sweep(&ready) {
                    let mut state = lock(&folder.state);
                    state.due.extend(ready);
                    state.last_try = Some(now);
                }
            };
            let _ = lane.run(sweep).await;
        }
    }
}

impl Drop for Tenure {
    fn drop(&mut self) {
        let mut state = lock(&self.folder.state);
        state.running.remove(&self.number);
        state.last_end = Some(SystemTime::now());
    }
}

impl Litter {
    fn has(self, entry: &DirEntry) -> bool {
        let path = entry.path();
        let is_touched_since = |time| {
            let all = WalkDir::new(path).follow_root_links(false).into_iter().flatten();
            all.filter_map(|it| it.metadata().ok()?.modified().ok()).any(|touched| touched >= time)
        };
        match self {
            // A cache that is in use must stay whole.
            Self::UntouchedSince(time) => entry.depth() == 1 && !is_touched_since(time),
            Self::OfJob { began, ended, last_end } => {
                let born =
                    path.symlink_metadata().and_then(|it| it.created().or_else(|_| it.modified()));
                born.is_ok_and(|born| (began - CLOCK_STEP..=ended).contains(&born))
                    && last_end.is_none_or(is_touched_since)
            }
        }
    }
}

/// Through a handle on `folder`, so that no link that a call swaps in can lead out of it.
fn remove(folder: &Path, name: &Path) -> std::io::Result<()> {
    let top = Dir::open_ambient_dir(folder, cap_std::ambient_authority())?;
    if !top.symlink_metadata(name)?.is_dir() {
        return top.remove_file(name);
    }
    // Some programs, such as Go, leave folders that nobody may write.
    let _ = os::open_up(&top, name);
    empty(&top.open_dir(name)?)?;
    top.remove_dir(name)
}

/// Moves each folder up before it is emptied. Recursion would let a deep tree overflow the stack.
fn empty(top: &Dir) -> std::io::Result<()> {
    let mut pending = vec![PathBuf::from(".")];
    while let Some(folder) = pending.pop() {
        for entry in top.read_dir(&folder)?.collect::<Result<Vec<_>, _>>()? {
            let path = folder.join(entry.file_name());
            if entry.file_type()?.is_dir() {
                let moved = PathBuf::from(Uuid::new_v4().to_string());
                let _ = os::open_up(top, &path);
                top.rename(&path, top, &moved)?;
                pending.push(moved);
            } else {
                top.remove_file(path)?;
            }
        }
        if folder.file_name().is_some() {
            top.remove_dir(folder)?;
        }
    }
    Ok(())
}
