//! Keeps the scan of each file current, and scans no file that has not changed.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;

use super::Services;
use crate::config::Folder;
use crate::executor::Envelope;
use crate::files::Input;
use crate::sources::python_file::{self, Loaded};

/// How soon a scan that failed through no fault of the file is tried again.
const RETRY_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct File {
    pub(super) folder: Arc<Folder>,
    pub(super) path: PathBuf,
}

struct Done {
    loaded: Loaded,
    envelope: Arc<Envelope>,
    at: Instant,
}

struct Pending {
    task: AbortHandle,
    source: Input,
    envelope: Arc<Envelope>,
}

#[derive(Default)]
pub(super) struct Scans {
    /// A file keeps its old tools while it is scanned again, so one save is one change.
    done: HashMap<File, Done>,
    pending: HashMap<File, Pending>,
    tasks: JoinSet<(File, Loaded)>,
}

impl Scans {
    /// Forgets all but `files`, and starts the scans that they need.
    pub(super) fn update(&mut self, files: &[File], envelope: &Arc<Envelope>, services: &Services) {
        let wanted: HashSet<&File> = files.iter().collect();
        self.done.retain(|file, _| wanted.contains(file));
        let outdated = self.pending.extract_if(|file, pending| {
            !wanted.contains(file) || pending.envelope != *envelope || pending.source.has_changed()
        });
        outdated.for_each(|(_, pending)| pending.task.abort());

        for file in files {
            let is_current = |done: &Done| done.envelope == *envelope && !done.is_outdated();
            if self.pending.contains_key(file) || self.done.get(file).is_some_and(is_current) {
                continue;
            }
            let source = Input::now(&file.path);
            let task = self.tasks.spawn(scan(file.clone(), envelope.clone(), services.clone()));
            self.pending.insert(file.clone(), Pending { task, source, envelope: envelope.clone() });
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    /// Waits for one more scan to finish; for ever, if none is running.
    pub(super) async fn finish_one(&mut self) {
        while let Some(joined) = self.tasks.join_next_with_id().await {
            match joined {
                Ok((id, (file, loaded))) => {
                    if self.pending.get(&file).is_some_and(|pending| pending.task.id() == id)
                        && let Some(Pending { envelope, .. }) = self.pending.remove(&file)
                    {
                        self.done.insert(file, Done { loaded, envelope, at: Instant::now() });
                        return;
                    }
                }
                Err(ended) => self.pending.retain(|_, pending| pending.task.id() != ended.id()),
            }
        }
        std::future::pending().await
    }

    pub(super) fn loaded(&self, file: &File) -> Option<&Loaded> {
        self.done.get(file).map(|done| &done.loaded)
    }

    /// The folders of the files that scans depend on.
    pub(super) fn dirs(&self) -> impl Iterator<Item = &Path> {
        self.done.iter().flat_map(|(file, done)| {
            let dirs = done.loaded.inputs.iter().filter_map(|input| input.path.parent());
            dirs.filter(|dir| dir.starts_with(&file.folder.path))
        })
    }
}

impl Done {
    fn is_outdated(&self) -> bool {
        self.loaded.retry && self.at.elapsed() > RETRY_AFTER
            || self.loaded.inputs.iter().any(Input::has_changed)
    }
}

async fn scan(file: File, envelope: Arc<Envelope>, services: Services) -> (File, Loaded) {
    let Services { executor, scan_timeout, .. } = services;
    let loaded =
        python_file::load(&executor, &envelope, &file.folder, &file.path, scan_timeout).await;
    (file, loaded)
}
