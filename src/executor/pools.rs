//! Every pool that is in use, held to a budget of memory.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio::time::Instant;

use super::interpreter::Interpreter;
use super::os;
use super::pool::{Key, Pool};
use crate::model::Secrets;
use crate::sys::lane::blocking;
use crate::sys::os::{descriptor_limit, release_freed_memory};
use crate::sys::sync::lock;

const IDLE_LIMIT: Duration = Duration::from_secs(60);
/// Packages and models can take seconds to load again.
const LONG_IDLE_LIMIT: Duration = Duration::from_secs(900);
const CHECK_EVERY: Duration = Duration::from_secs(5);
/// For a pool that has not been measured, or cannot be.
const USUAL_BYTES: u64 = 16 << 20;
/// A pool holds about as many descriptors as three kept workers.
const WORKERS_IN_A_POOL: usize = 3;
/// Each worker holds four. The other half is for calls and connections.
const DESCRIPTORS_FOR_A_WORKER: usize = 8;
const MIN_WORKERS: usize = 64 * WORKERS_IN_A_POOL;

pub(super) struct Pools {
    forks: bool,
    /// `None` once the executor has shut down.
    open: Mutex<Option<Open>>,
}

struct Open {
    entries: HashMap<Key, Entry>,
    budget: u64,
}

struct Entry {
    pool: Arc<Pool>,
    last_used: Instant,
    bytes: u64,
    has_changed: bool,
}

impl Entry {
    fn in_use(&mut self) -> Arc<Pool> {
        (self.last_used, self.has_changed) = (Instant::now(), true);
        self.pool.clone()
    }

    fn idle_limit(&self) -> Duration {
        let Key { python, packages, .. } = &self.pool.key;
        let has_loaded = |python: &crate::model::Python| {
            !python.preload.is_empty() || packages.is_some() || self.pool.kept.count() > 0
        };
        if python.as_ref().is_some_and(has_loaded) { LONG_IDLE_LIMIT } else { IDLE_LIMIT }
    }
}

impl Pools {
    pub(super) fn new(forks: bool) -> Arc<Self> {
        let open = Open { entries: HashMap::new(), budget: u64::MAX };
        let pools = Arc::new(Self { forks, open: Mutex::new(Some(open)) });
        tokio::spawn(Self::keep_in_bounds(Arc::downgrade(&pools)));
        pools
    }

    pub(super) fn set_budget(&self, bytes: u64) {
        self.lock().iter_mut().for_each(|open| open.budget = bytes);
    }

    pub(super) async fn get(
        &self,
        key: Key,
        interpreter: Option<Arc<Interpreter>>,
        secrets: &Secrets,
    ) -> io::Result<Arc<Pool>> {
        let known = self.lock().as_mut().and_then(|it| Some(it.entries.get_mut(&key)?.in_use()));
        if let Some(pool) = &known
            && pool.runs(interpreter.as_ref())
            && pool.anchors.hold().await?
        {
            return Ok(pool.clone());
        }
        let new = Pool::new(key.clone(), interpreter.clone(), secrets, self.forks).await?;

        let mut guard = self.lock();
        let open = guard.as_mut().ok_or_else(|| io::Error::other("the gateway is stopping"))?;
        // Another job may have made one meanwhile.
        if let Some(pool) = open.entries.get_mut(&key).map(Entry::in_use)
            && known.is_none_or(|outdated| !Arc::ptr_eq(&outdated, &pool))
            && pool.runs(interpreter.as_ref())
        {
            return Ok(pool);
        }
        let (pool, last_used) = (Arc::new(new), Instant::now());
        let entry = Entry { pool: pool.clone(), last_used, bytes: USUAL_BYTES, has_changed: true };
        open.entries.insert(key, entry);
        open.trim();
        Ok(pool)
    }

    pub(super) fn close(&self) {
        self.lock().take();
    }

    async fn keep_in_bounds(pools: Weak<Self>) {
        loop {
            tokio::time::sleep(CHECK_EVERY).await;
            let Some(pools) = pools.upgrade() else { return };
            let retired = pools.lock().as_mut().map(Open::retire_idle).unwrap_or_default();
            if !retired.is_empty() {
                // Under `hide`, a pool may hold the names of millions of files.
                spawn_blocking(move || {
                    drop(retired);
                    release_freed_memory();
                });
            }
            pools.measure().await;
            pools.lock().iter_mut().for_each(Open::trim);
        }
    }

    async fn measure(&self) {
        let changed: Vec<_> = {
            let mut open = self.lock();
            let entries = open.iter_mut().flat_map(|open| open.entries.values_mut());
            let changed =
                entries.filter_map(|it| std::mem::take(&mut it.has_changed).then_some(it));
            changed.map(|it| (it.pool.key.clone(), it.pool.roots())).collect()
        };
        if changed.is_empty() {
            return;
        }
        let measure = |(key, roots): (Key, Vec<_>)| Some((key, os::memory_beneath(&roots)?));
        let measure_all = move || changed.into_iter().filter_map(measure).collect::<Vec<_>>();
        for (key, bytes) in blocking(measure_all).await {
            if let Some(entry) = self.lock().as_mut().and_then(|it| it.entries.get_mut(&key)) {
                entry.bytes = bytes;
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, Option<Open>> {
        lock(&self.open)
    }
}

impl Open {
    fn retire_idle(&mut self) -> Vec<(Key, Entry)> {
        let retired = self.entries.extract_if(|key, entry| {
            let count = entry.pool.kept.count();
            entry.pool.kept.retire_idle(entry.idle_limit());
            entry.has_changed |= entry.pool.kept.count() != count;
            entry.last_used.elapsed() >= entry.idle_limit()
                || key.packages.as_ref().is_some_and(|it| it.is_outdated())
        });
        retired.collect()
    }

    fn trim(&mut self) {
        let most_workers = MIN_WORKERS.max(descriptor_limit() / DESCRIPTORS_FOR_A_WORKER);
        let workers = |entry: &Entry| (WORKERS_IN_A_POOL + entry.pool.kept.count()) as u64;
        self.trim_to(most_workers as u64, workers);
        self.trim_to(self.budget, |entry| entry.bytes);
    }

    /// Takes from the tenant that has the most what it has used longest ago. What was used last
    /// of all stays, whatever it weighs.
    fn trim_to(&mut self, limit: u64, weight: impl Fn(&Entry) -> u64) {
        while self.entries.values().map(&weight).sum::<u64>() > limit {
            let mut by_tenant = HashMap::<_, u64>::new();
            for (key, entry) in &self.entries {
                *by_tenant.entry(&key.spec.tenant).or_default() += weight(entry);
            }
            let latest = self.entries.values().map(|it| it.last_used).max();
            let may_go = |it: &&Entry| Some(it.last_used) != latest || it.pool.kept.count() > 1;
            let rank = |it: &&Entry| {
                let used = it.pool.kept.idle_since().unwrap_or(it.last_used);
                (by_tenant[&it.pool.key.spec.tenant], std::cmp::Reverse(used))
            };
            let Some(pool) = self.entries.values().filter(may_go).max_by_key(rank) else { return };
            let (pool, key) = (pool.pool.clone(), pool.pool.key.clone());
            match (pool.kept.count() as u64, self.entries.get_mut(&key)) {
                (count @ 2.., Some(entry)) => {
                    pool.kept.retire_oldest();
                    (entry.bytes, entry.has_changed) = (entry.bytes - entry.bytes / count, true);
                }
                _ => drop(self.entries.remove(&key)),
            }
        }
    }
}

#[cfg(test)]
mod tests;
