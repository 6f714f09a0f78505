//! Says when it is worth looking at some folders again. What changed is for the caller to find.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use notify::{Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::Notify;

use super::os::Stamp;
use super::sync::lock;

/// Catches what events miss: a repointed link, a network share, a newly installed package.
const SLOW_TIMER: Duration = Duration::from_secs(5);
/// One save is often several events.
const SETTLE: Duration = Duration::from_millis(40);
/// Where looking is dear, both waits stretch, so that it takes one part in so many of the time.
const IDLE_SHARE: u32 = 500;
const BUSY_SHARE: u32 = 10;
const SLOWEST_TIMER: Duration = Duration::from_secs(120);
/// Past so many unserved requests a folder is left to the timer.
const MAX_REQUESTS: usize = 4096;

type Listeners = Mutex<HashMap<PathBuf, Vec<Weak<Notify>>>>;

enum Request {
    Watch(PathBuf, Arc<Notify>),
    Unwatch(PathBuf),
}

pub(crate) struct Watcher {
    backend: Option<SyncSender<Request>>,
    listeners: Arc<Listeners>,
    poll: Option<Duration>,
    subscribers: AtomicU32,
}

impl Watcher {
    /// With `poll`, that timer takes the place of the system's file events.
    pub(crate) fn new(poll: Option<Duration>) -> Arc<Self> {
        let listeners = Arc::<Listeners>::default();
        let backend = if poll.is_none() { backend(listeners.clone()) } else { None };
        Arc::new(Self { backend, listeners, poll, subscribers: 0.into() })
    }

    /// For a command that is over before any file could change.
    pub(crate) fn idle() -> Arc<Self> {
        Self::new(Some(Duration::from_secs(3600)))
    }

    pub(crate) fn subscribe(self: &Arc<Self>, wake: Arc<Notify>) -> Subscription {
        self.subscribers.fetch_add(1, Ordering::Relaxed);
        Subscription { watcher: self.clone(), wake, dirs: HashMap::new() }
    }
}

/// On a thread of its own, since a watch on a dead file system hangs, and all subscribers share it.
fn backend(listeners: Arc<Listeners>) -> Option<SyncSender<Request>> {
    let on_event = move |event: notify::Result<Event>| {
        let listeners = lock(&listeners);
        let paths = event.map(|event| event.paths).unwrap_or_default();
        let dirs = paths.iter().flat_map(|path| path.ancestors().take(2));
        let woken = dirs.filter_map(|dir| listeners.get(dir)).flatten();
        woken.filter_map(Weak::upgrade).for_each(|wake| wake.notify_one());
    };
    // The default includes opens, so that each scan would set off the next.
    let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
    let (sender, requests) = mpsc::sync_channel(MAX_REQUESTS);
    let start = || -> notify::Result<_> {
        let mut watcher = RecommendedWatcher::new(on_event, config)?;
        let serve = move || requests.iter().for_each(|request| serve(&mut watcher, request));
        Ok(thread::Builder::new().spawn(serve)?)
    };
    let started = start().inspect_err(|error| {
        tracing::warn!("cannot watch files ({error}); looking on a timer instead");
    });
    started.is_ok().then_some(sender)
}

/// Where this fails, the timer still looks.
fn serve(watcher: &mut RecommendedWatcher, request: Request) {
    match request {
        Request::Watch(dir, wake) => {
            let _ = watcher.watch(&dir, RecursiveMode::NonRecursive);
            // Something may have changed between the subscriber's look and this watch.
            wake.notify_one();
        }
        Request::Unwatch(dir) => drop(watcher.unwatch(&dir)),
    }
}

pub(crate) struct Subscription {
    watcher: Arc<Watcher>,
    wake: Arc<Notify>,
    dirs: HashMap<PathBuf, Option<Stamp>>,
}

impl Subscription {
    /// Folders are watched rather than files, since a watch on a file dies at a save by rename.
    pub(crate) fn watch<'a>(&mut self, dirs: impl IntoIterator<Item = &'a Path>) {
        let Some(backend) = &self.watcher.backend else { return };
        let wanted: BTreeSet<&Path> = dirs.into_iter().collect();
        let ours = Arc::downgrade(&self.wake);
        for (dir, _) in self.dirs.extract_if(|dir, _| !wanted.contains(dir.as_path())) {
            let mut listeners = lock(&self.watcher.listeners);
            let others = listeners.entry(dir.clone()).or_default();
            others.retain(|other| !other.ptr_eq(&ours) && other.strong_count() > 0);
            if others.is_empty() {
                listeners.remove(&dir);
                let _ = backend.try_send(Request::Unwatch(dir));
            }
        }
        for dir in wanted {
            let stamp = Stamp::of(dir);
            match self.dirs.insert(dir.to_owned(), stamp.clone()) {
                Some(known) if known == stamp => continue,
                // It may be a new folder under the old name.
                Some(_) => {}
                None => {
                    lock(&self.watcher.listeners).entry(dir.into()).or_default().push(ours.clone())
                }
            }
            let _ = backend.try_send(Request::Watch(dir.into(), self.wake.clone()));
        }
    }

    /// `cost` is how long the caller's last look took.
    pub(crate) async fn changed(&self, cost: Duration) {
        let stretched = cost * IDLE_SHARE * self.watcher.subscribers.load(Ordering::Relaxed);
        let timer = self.watcher.poll.unwrap_or(stretched.clamp(SLOW_TIMER, SLOWEST_TIMER));
        if tokio::time::timeout(timer, self.wake.notified()).await.is_ok() {
            tokio::time::sleep(SETTLE.max(cost * BUSY_SHARE).min(SLOW_TIMER)).await;
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.watch([]);
        self.watcher.subscribers.fetch_sub(1, Ordering::Relaxed);
    }
}
