//! The register of the calls that wait or run.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;
use uuid::Uuid;

use crate::identity::Caller;
use crate::sys::sync::lock;
use crate::sys::text::printable;

/// The same in the audit trail and in the log.
pub(crate) type CallId = Uuid;

#[derive(Default)]
pub(crate) struct Calls {
    open: Mutex<HashMap<CallId, (OpenCall, CancellationToken)>>,
    tracker: TaskTracker,
}

#[derive(Clone)]
pub(crate) struct OpenCall {
    pub(crate) id: CallId,
    pub(crate) caller: Arc<Caller>,
    pub(crate) tool: String,
    pub(crate) arrived: Instant,
    /// Until then it waits: for its role's tools to load, or for a slot.
    pub(crate) is_running: bool,
}

/// A call's place in the register, which it leaves on drop.
pub(super) struct Registration<'a> {
    calls: &'a Calls,
    id: CallId,
    pub(super) cancelled: CancellationToken,
    _tracked: TaskTrackerToken,
}

impl Calls {
    pub(super) fn enter(&self, id: CallId, caller: &Arc<Caller>, tool: &str) -> Registration<'_> {
        let (caller, tool, cancelled) = (caller.clone(), tool.to_owned(), CancellationToken::new());
        let call = OpenCall { id, caller, tool, arrived: Instant::now(), is_running: false };
        lock(&self.open).insert(id, (call, cancelled.clone()));
        Registration { calls: self, id, cancelled, _tracked: self.tracker.token() }
    }

    /// The oldest comes first.
    pub(crate) fn list(&self) -> Vec<OpenCall> {
        let mut calls: Vec<_> = lock(&self.open).values().map(|(call, _)| call.clone()).collect();
        calls.sort_by_key(|call| call.arrived);
        calls
    }

    /// Ends the call and its processes, and tells its caller. Says whether there was one.
    pub(crate) fn cancel(&self, id: CallId) -> bool {
        lock(&self.open).get(&id).inspect(|(_, cancelled)| cancelled.cancel()).is_some()
    }

    /// Resolves when no call waits or runs.
    pub(crate) async fn idle(&self) {
        self.tracker.close();
        self.tracker.wait().await;
    }
}

impl Registration<'_> {
    pub(super) fn start(&self) {
        lock(&self.calls.open).entry(self.id).and_modify(|(call, _)| call.is_running = true);
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        lock(&self.calls.open).remove(&self.id);
    }
}

impl fmt::Display for OpenCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, caller, tool, arrived, is_running } = self;
        let (state, seconds) =
            (if *is_running { "running" } else { "waiting" }, arrived.elapsed().as_secs());
        write!(
            f,
            "{} as {} ({state}, {seconds} s old, id {id})",
            printable(tool),
            caller.tenant_role
        )
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures_util::FutureExt;

    use super::*;
    use crate::model::TenantRole;

    #[tokio::test(start_paused = true)]
    async fn calls_are_listed_until_they_end_and_cancelled_one_by_one() {
        let tenant_role = TenantRole { tenant: Default::default(), role: Default::default() };
        let (calls, caller) = (Calls::default(), Arc::new(Caller::with_whole_role(tenant_role)));
        let first = calls.enter(Uuid::from_u128(2), &caller, "First");
        tokio::time::advance(Duration::from_secs(3)).await;
        let second = calls.enter(Uuid::from_u128(1), &caller, "Second");
        first.start();
        let listed: Vec<_> = calls.list().iter().map(ToString::to_string).collect();
        assert!(listed[0].starts_with("First as default/default (running, 3 s old"), "{listed:?}");
        assert!(listed[1].starts_with("Second as default/default (waiting, 0 s old"), "{listed:?}");

        assert!(calls.cancel(second.id));
        assert!(second.cancelled.is_cancelled() && !first.cancelled.is_cancelled());
        drop(second);
        assert!(!calls.cancel(Uuid::from_u128(1)));
        assert!(calls.idle().now_or_never().is_none());
        drop(first);
        assert!(calls.list().is_empty() && calls.idle().now_or_never().is_some());
    }
}
