//! The installed modules that a file imports, which a fork server loads once for all its calls.

use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::model::names::TenantName;
use crate::sys::digest::sha256;
use crate::sys::input::Input;
use crate::sys::lane::{Lane, Stalled};
use crate::sys::sync::{PerKey, lock};

/// An installer changes a volatile folder. Only an edit by hand needs the look at every file.
const FULL_LOOK_EVERY: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_secs(60);
/// A scan's report is untrusted. The worker itself stays below these.
const MAX_NAME_BYTES: usize = 64 << 10;
const MAX_VOLATILE: usize = 2_000;
const MAX_INSTALLED: usize = 10_000;

/// As a scan reports them, with paths; then with each file as it was.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Learned<File = Input> {
    /// In the order of their import.
    pub(super) modules: Vec<String>,
    volatile: Vec<File>,
    installed: Vec<File>,
    /// Whether they have read nothing that another worktree or HOME has its own of.
    pub(crate) is_portable: bool,
}

/// Shared by the files of a tenant that import the same.
#[derive(Debug)]
pub(crate) struct Packages {
    pub(crate) learned: Learned,
    pub(crate) digest: String,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    is_outdated: bool,
    last_full_look: Option<Instant>,
    last_failure: Option<Instant>,
}

impl Learned<PathBuf> {
    /// For a scan that began at `start`. Blocks.
    pub(crate) fn stamped(self, start: SystemTime) -> Option<Learned> {
        let Self { modules, volatile, installed, is_portable } = self;
        let stamp = |paths: Vec<_>| paths.into_iter().map(|it| Input::read_since(it, start));
        let fits = modules.iter().map(|name| name.len() + 1).sum::<usize>() <= MAX_NAME_BYTES
            && volatile.len() <= MAX_VOLATILE
            && installed.len() <= MAX_INSTALLED;
        fits.then(|| Learned {
            modules,
            volatile: stamp(volatile).collect(),
            installed: stamp(installed).collect(),
            is_portable,
        })
    }
}

static ALL: PerKey<Packages> = PerKey::new();

impl Packages {
    pub(crate) fn of(tenant: &TenantName, learned: Learned) -> Option<Arc<Self>> {
        let digest = sha256(serde_json::to_vec(&learned).ok()?);
        let packages = Self::by_digest(tenant, &digest, || Some(learned))?;
        // A file that came and went has left them as they were.
        lock(&packages.state).is_outdated = false;
        Some(packages)
    }

    /// Asks `read` only for those that are not in use.
    pub(crate) fn by_digest(
        tenant: &TenantName,
        digest: &str,
        read: impl FnOnce() -> Option<Learned>,
    ) -> Option<Arc<Self>> {
        let key = format!("{tenant}/{digest}");
        ALL.try_get(&key, || Err(())).ok().or_else(|| {
            let (learned, digest) = (read()?, digest.to_owned());
            Some(ALL.get(&key, || Self { learned, digest, state: Mutex::default() }))
        })
    }

    /// Whether a call has found one of their files changed, which calls for another scan.
    pub(crate) fn is_outdated(&self) -> bool {
        lock(&self.state).is_outdated
    }

    /// Whether a call may have them loaded ahead. One that may not imports them itself.
    pub(super) async fn are_current(self: &Arc<Self>, owner: &str) -> Result<bool, Stalled> {
        let is_full = {
            let state = lock(&self.state);
            if state.is_outdated || state.last_failure.is_some_and(|at| at.elapsed() < RETRY_AFTER)
            {
                return Ok(false);
            }
            state.last_full_look.is_none_or(|at| at.elapsed() > FULL_LOOK_EVERY)
        };
        if !is_full && self.learned.volatile.iter().all(Input::is_surely_unchanged) {
            return Ok(true);
        }
        let (packages, began) = (self.clone(), Instant::now());
        let look = move || {
            let Learned { volatile, installed, .. } = &packages.learned;
            volatile.iter().chain(installed.iter().filter(|_| is_full)).any(Input::has_changed)
        };
        let has_changed = Lane::of(owner).run(look).await?;
        let mut state = lock(&self.state);
        state.is_outdated |= has_changed;
        state.last_full_look = is_full.then_some(began).or(state.last_full_look);
        Ok(!has_changed)
    }

    /// For when a fork server has not survived loading them.
    pub(super) fn do_without(&self) {
        lock(&self.state).last_failure = Some(Instant::now());
    }
}

impl PartialEq for Packages {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Eq for Packages {}

impl Hash for Packages {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.digest.hash(hasher);
    }
}
