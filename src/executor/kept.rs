//! The workers of one pool that wait for another call.

use std::sync::{Mutex, Weak};
use std::time::Duration;

use tokio::time::Instant;

use super::os::Root;
use super::process::Process;
use crate::model::SubjectKey;
use crate::sys::sync::lock;

/// Held for as long as a file's scan is the current one. An edit or a change of the role drops it,
/// and the file's kept workers then end.
pub(crate) struct Lease;

/// Whose later calls a worker may serve. Its pool settles the tenant, the role and the worktree.
#[derive(Clone)]
pub(super) enum Owner {
    /// Our own code, which carries nothing from one call to the next.
    BuiltIn {
        starts_programs: bool,
    },
    Subject(SubjectKey, Weak<Lease>),
}

impl Owner {
    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::BuiltIn { .. }, Self::BuiltIn { .. }) => true,
            (Self::Subject(subject, lease), Self::Subject(other, others)) => {
                subject == other && lease.ptr_eq(others)
            }
            _ => false,
        }
    }

    fn is_gone(&self) -> bool {
        matches!(self, Self::Subject(_, lease) if lease.strong_count() == 0)
    }
}

struct Idle {
    owner: Owner,
    process: Process,
    since: Instant,
}

/// In the order in which they answered.
#[derive(Default)]
pub(super) struct Kept(Mutex<Vec<Idle>>);

impl Kept {
    pub(super) fn put(&self, owner: Owner, process: Process) {
        lock(&self.0).push(Idle { owner, process, since: Instant::now() });
    }

    /// The one that answered last, so that those of a past burst grow idle. Workers whose file has
    /// changed are ended first, since the next may need what they hold.
    pub(super) async fn take(&self, owner: &Owner) -> Option<Process> {
        let ownerless: Vec<_> = lock(&self.0).extract_if(.., |it| it.owner.is_gone()).collect();
        futures_util::future::join_all(ownerless.into_iter().map(|it| it.process.end())).await;
        let mut all = lock(&self.0);
        while let Some(index) = all.iter().rposition(|it| it.owner.is(owner)) {
            let mut process = all.remove(index).process;
            if process.is_waiting() {
                return Some(process);
            }
        }
        None
    }

    pub(super) fn retire_idle(&self, limit: Duration) {
        lock(&self.0).retain(|it| it.since.elapsed() < limit && !it.owner.is_gone());
    }

    pub(super) fn retire_oldest(&self) {
        let mut all = lock(&self.0);
        let count = all.len().min(1);
        all.drain(..count);
    }

    pub(super) fn idle_since(&self) -> Option<Instant> {
        lock(&self.0).first().map(|it| it.since)
    }

    pub(super) fn count(&self) -> usize {
        lock(&self.0).len()
    }

    pub(super) fn roots(&self) -> Vec<Root> {
        lock(&self.0).iter().filter_map(|it| it.process.root()).collect()
    }
}
