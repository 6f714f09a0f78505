//! Finds out whether a path's file system answers, for a thread that must not hang on it.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::sync::lock;

const PATIENCE: Duration = Duration::from_secs(3);

/// Each has a thread waiting on it, since that time.
static UNANSWERED: Mutex<BTreeMap<PathBuf, Instant>> = Mutex::new(BTreeMap::new());

#[derive(Debug, thiserror::Error)]
#[error("{} does not answer; check the file system that holds it", .0.display())]
pub(crate) struct Silent(PathBuf);

/// For one piece of work, in which each path is asked once.
#[derive(Default)]
pub(crate) struct Probe(RefCell<HashSet<PathBuf>>);

impl Probe {
    /// A path that is missing answers too. Blocks for a few seconds at most.
    pub(crate) fn check(&self, path: &Path) -> Result<(), Silent> {
        if self.0.borrow().contains(path) {
            return Ok(());
        }
        let first_asked = *lock(&UNANSWERED).entry(path.to_owned()).or_insert_with(Instant::now);
        // Another thread would only hang beside that one.
        if first_asked.elapsed() >= PATIENCE {
            return Err(Silent(path.to_owned()));
        }
        let ((answer, answered), asked) = (mpsc::channel(), path.to_owned());
        let ask = move || {
            let _ = asked.metadata();
            lock(&UNANSWERED).remove(&asked);
            let _ = answer.send(());
        };
        if thread::Builder::new().spawn(ask).is_err() {
            // That says nothing against the path.
            lock(&UNANSWERED).remove(path);
        } else if answered.recv_timeout(PATIENCE).is_err() {
            return Err(Silent(path.to_owned()));
        }
        self.0.borrow_mut().insert(path.to_owned());
        Ok(())
    }
}
