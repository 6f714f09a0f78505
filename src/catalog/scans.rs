//! Keeps the scan of each file current, and scans no file that has not changed.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;

use super::Services;
use crate::backends::python::cache::ScanCache;
use crate::backends::python::environments::Environments;
use crate::backends::python::file::{RETRY_SOON, Scan};
use crate::backends::{Diagnostic, Loaded};
use crate::config::Folder;
use crate::sandbox::{ProcessSpec, ResolvedRole};
use crate::sys::input::Input;

/// Scans that only confirm the cache let the client's first requests go ahead.
const CONFIRM_AFTER: Duration = Duration::from_millis(200);

#[derive(Clone, PartialEq, Eq)]
pub(super) struct File {
    pub(super) folder: Arc<Folder>,
    pub(super) path: PathBuf,
}

/// A file's folder, prefix and path. It stays the same file when other options change.
type Key = (PathBuf, String, PathBuf);

impl File {
    fn key(&self) -> Key {
        (self.folder.path.clone(), self.folder.prefix.clone(), self.path.clone())
    }
}

/// How a file is scanned. A change calls for another scan.
#[derive(Clone, PartialEq, Eq)]
struct Setting {
    folder: Arc<Folder>,
    spec: Arc<ProcessSpec>,
}

struct Done {
    loaded: Loaded,
    setting: Setting,
    at: Instant,
}

struct Pending {
    task: AbortHandle,
    source: Input,
    setting: Setting,
    /// Its file is served from the cache meanwhile, and nothing waits for it.
    only_confirms: bool,
}

pub(super) struct Scans {
    /// A file keeps its old tools while it is scanned again, so one save is one change.
    done: HashMap<Key, Done>,
    pending: HashMap<Key, Pending>,
    tasks: JoinSet<(Key, Loaded)>,
    /// One at a time, which leaves the other cores to calls.
    confirming: Arc<Semaphore>,
    pub(super) cache: Option<Arc<ScanCache>>,
}

impl Default for Scans {
    fn default() -> Self {
        let (done, pending, tasks, cache) = Default::default();
        Self { done, pending, tasks, confirming: Semaphore::new(1).into(), cache }
    }
}

impl Scans {
    /// Forgets all but `files`, and starts the scans that they need. Blocks.
    pub(super) fn update(&mut self, files: &[File], resolved: &ResolvedRole, services: &Services) {
        let mut wanted = HashSet::new();
        for file in files.iter().filter(|file| wanted.insert(file.key())) {
            let (key, spec) = (file.key(), resolved.usual_spec.clone());
            let setting = Setting { folder: file.folder.clone(), spec };
            let is_current = match (self.pending.get(&key), self.done.get(&key)) {
                (Some(pending), _) if !pending.only_confirms => {
                    pending.setting == setting && !pending.source.has_changed()
                }
                (_, done) => done.is_some_and(|it| it.setting == setting && !it.is_outdated()),
            };
            if !is_current {
                self.start(file, setting, resolved, services);
            }
        }
        self.done.retain(|key, _| wanted.contains(key));
        let unwanted = self.pending.extract_if(|key, _| !wanted.contains(key));
        unwanted.for_each(|(_, pending)| pending.task.abort());
    }

    fn start(&mut self, file: &File, setting: Setting, role: &ResolvedRole, services: &Services) {
        let (key, source) = (file.key(), Input::now(&file.path));
        let scan = Scan {
            folder: file.folder.clone(),
            path: file.path.clone(),
            spec: setting.spec.clone(),
            secrets: role.secrets(),
            environments: Environments::of(&role.config),
            cache: self.cache.clone(),
        };
        let cached = (!self.done.contains_key(&key)).then(|| scan.cached()).flatten();
        let turns = cached.as_ref().map(|_| self.confirming.clone());
        let only_confirms = cached.is_some();
        if let Some(loaded) = cached {
            let done = Done { loaded, setting: setting.clone(), at: Instant::now() };
            self.done.insert(key.clone(), done);
        }
        let is_known = self.loaded(file).is_some_and(|loaded| loaded.retry_after.is_none());
        let (services, name) = (services.clone(), key.clone());
        let task = self.tasks.spawn(async move {
            let _turn = match turns {
                Some(turns) => {
                    tokio::time::sleep(CONFIRM_AFTER).await;
                    turns.acquire_owned().await.ok()
                }
                None => None,
            };
            (name, Box::pin(run(scan, services, is_known)).await)
        });
        let outdated = self.pending.insert(key, Pending { task, source, setting, only_confirms });
        outdated.inspect(|outdated| outdated.task.abort());
    }

    pub(super) fn is_idle(&self) -> bool {
        self.pending.values().all(|pending| pending.only_confirms)
    }

    /// Waits for one more scan to bring news; for ever, if none is running.
    pub(super) async fn finish_one(&mut self) {
        while let Some(joined) = self.tasks.join_next_with_id().await {
            match joined {
                Ok((id, (key, loaded))) => {
                    if self.pending.get(&key).is_some_and(|pending| pending.task.id() == id)
                        && let Some(Pending { setting, only_confirms, .. }) =
                            self.pending.remove(&key)
                        && !(only_confirms && self.has_as_cached(&key, &loaded))
                    {
                        self.done.insert(key, Done { loaded, setting, at: Instant::now() });
                        return;
                    }
                }
                Err(ended) => self.pending.retain(|_, pending| pending.task.id() != ended.id()),
            }
        }
        std::future::pending().await
    }

    /// Such tools stay the same objects, and so keep their workers.
    fn has_as_cached(&self, key: &Key, loaded: &Loaded) -> bool {
        self.done.get(key).is_some_and(|done| done.loaded.cached_as == loaded.cached_as)
    }

    pub(super) fn loaded(&self, file: &File) -> Option<&Loaded> {
        self.done.get(&file.key()).map(|done| &done.loaded)
    }

    /// The folders of the files that scans depend on.
    pub(super) fn dirs(&self) -> impl Iterator<Item = &Path> {
        self.done.iter().flat_map(|((folder, ..), done)| {
            let dirs = done.loaded.inputs.iter().filter_map(|input| input.path.parent());
            dirs.filter(move |dir| dir.starts_with(folder))
        })
    }
}

impl Done {
    fn is_outdated(&self) -> bool {
        self.loaded.retry_after.is_some_and(|delay| self.at.elapsed() > delay)
            || self.loaded.packages.as_ref().is_some_and(|it| it.is_outdated())
            || self.loaded.inputs.iter().any(Input::has_changed)
    }
}

/// A passing failure of the gateway's own does not cost a known file its tools. A new file is
/// tried once, since the first list waits for it.
async fn run(scan: Scan, services: Services, is_known: bool) -> Loaded {
    let Services { executor, scan_timeout, .. } = services;
    let (started, mut loaded) = (Instant::now(), scan.run(&executor, scan_timeout).await);
    while is_known
        && loaded.retry_after == Some(RETRY_SOON)
        && started.elapsed() + RETRY_SOON < scan_timeout
    {
        tokio::time::sleep(RETRY_SOON).await;
        loaded = scan.run(&executor, scan_timeout).await;
    }
    for Diagnostic { reason, .. } in &mut loaded.diagnostics {
        let hint = scan.spec.hint(reason, false).await;
        reason.extend(hint.map(|hint| format!(". {hint}")));
    }
    loaded
}
