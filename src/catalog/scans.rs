//! Keeps the scan of each file current, and scans no file that has not changed.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;

use super::Services;
use crate::backends::python::file::{self, RETRY_SOON};
use crate::backends::{Diagnostic, Loaded};
use crate::config::Folder;
use crate::model::Secrets;
use crate::sandbox::{ProcessSpec, ResolvedRole};
use crate::sys::input::Input;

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
#[derive(PartialEq, Eq)]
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
}

#[derive(Default)]
pub(super) struct Scans {
    /// A file keeps its old tools while it is scanned again, so one save is one change.
    done: HashMap<Key, Done>,
    pending: HashMap<Key, Pending>,
    tasks: JoinSet<(Key, Loaded)>,
}

impl Scans {
    /// Forgets all but `files`, and starts the scans that they need.
    pub(super) fn update(&mut self, files: &[File], resolved: &ResolvedRole, services: &Services) {
        let spec = &resolved.usual_spec;
        let mut wanted = HashSet::new();
        for file in files.iter().filter(|file| wanted.insert(file.key())) {
            let key = file.key();
            let setting = Setting { folder: file.folder.clone(), spec: spec.clone() };
            let is_current = match (self.pending.get(&key), self.done.get(&key)) {
                (Some(pending), _) => pending.setting == setting && !pending.source.has_changed(),
                (None, done) => {
                    done.is_some_and(|done| done.setting == setting && !done.is_outdated())
                }
            };
            if !is_current {
                let source = Input::now(&file.path);
                let is_known = self.loaded(file).is_some_and(|loaded| loaded.retry_after.is_none());
                let scan = scan(
                    file.clone(),
                    spec.clone(),
                    resolved.secrets(),
                    services.clone(),
                    is_known,
                );
                let task = self.tasks.spawn(scan);
                if let Some(outdated) = self.pending.insert(key, Pending { task, source, setting })
                {
                    outdated.task.abort();
                }
            }
        }
        self.done.retain(|key, _| wanted.contains(key));
        let unwanted = self.pending.extract_if(|key, _| !wanted.contains(key));
        unwanted.for_each(|(_, pending)| pending.task.abort());
    }

    pub(super) fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    /// Waits for one more scan to finish; for ever, if none is running.
    pub(super) async fn finish_one(&mut self) {
        while let Some(joined) = self.tasks.join_next_with_id().await {
            match joined {
                Ok((id, (key, loaded))) => {
                    if self.pending.get(&key).is_some_and(|pending| pending.task.id() == id)
                        && let Some(Pending { setting, .. }) = self.pending.remove(&key)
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
            || self.loaded.inputs.iter().any(Input::has_changed)
    }
}

/// A passing failure of the gateway's own does not cost a known file its tools. A new file is
/// tried once, since the first list waits for it.
async fn scan(
    file: File,
    spec: Arc<ProcessSpec>,
    secrets: Secrets,
    services: Services,
    is_known: bool,
) -> (Key, Loaded) {
    let Services { executor, scan_timeout, .. } = services;
    let load = || file::load(&executor, &spec, &file.folder, &file.path, scan_timeout, &secrets);
    let (started, mut loaded) = (Instant::now(), load().await);
    while is_known
        && loaded.retry_after == Some(RETRY_SOON)
        && started.elapsed() + RETRY_SOON < scan_timeout
    {
        tokio::time::sleep(RETRY_SOON).await;
        loaded = load().await;
    }
    for Diagnostic { reason, .. } in &mut loaded.diagnostics {
        let hint = spec.hint(reason, false).await;
        reason.extend(hint.map(|hint| format!(". {hint}")));
    }
    (file.key(), loaded)
}
