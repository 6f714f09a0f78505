//! The register of the calls that wait or run.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use serde_json::Value;
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::Instant;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;
use uuid::Uuid;

use crate::identity::Caller;
use crate::model::names::RoleName;
use crate::sys::sync::lock;
use crate::sys::text::printable;

/// The same in the audit trail and in the log.
pub(crate) type CallId = Uuid;

#[derive(Default)]
pub(crate) struct Calls {
    open: Mutex<HashMap<CallId, OpenCall>>,
    tracker: TaskTracker,
    pub(super) entered: Notify,
}

#[derive(Clone)]
pub(crate) struct OpenCall {
    pub(crate) id: CallId,
    pub(crate) caller: Arc<Caller>,
    pub(crate) tool: String,
    pub(crate) arrived: Instant,
    pub(super) state: State,
    stop: watch::Sender<Option<Stop>>,
}

#[derive(Clone)]
pub(super) enum State {
    /// For its role's tools to load, or for a slot.
    Waiting,
    AwaitingApproval(Arc<Pending>),
    Running,
}

/// What an approver is asked.
pub(super) struct Pending {
    /// Masked.
    pub(super) arguments: Arc<Value>,
    pub(super) bytes: usize,
    pub(super) worktree: Option<String>,
    pub(super) approvers: Vec<RoleName>,
    pub(super) expires: SystemTime,
    /// Taken by the first who decides.
    pub(super) ruling: Mutex<Option<oneshot::Sender<Ruling>>>,
}

pub(super) struct Ruling {
    pub(super) by: String,
    pub(super) is_approved: bool,
    pub(super) reason: Option<String>,
}

/// Why a call is ended from outside.
#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum Stop {
    #[error("the gateway stopped it")]
    Gateway,
    #[error("the operator {0:?} cancelled it")]
    Operator(String),
    #[error("its subject was revoked")]
    ShutOut,
    #[error("its token has lapsed")]
    Lapsed,
}

/// A call's place in the register, which it leaves on drop.
pub(super) struct Registration<'a> {
    calls: &'a Calls,
    pub(super) id: CallId,
    stop: watch::Receiver<Option<Stop>>,
    _tracked: TaskTrackerToken,
}

impl Calls {
    pub(super) fn enter(&self, id: CallId, caller: &Arc<Caller>, tool: &str) -> Registration<'_> {
        let (caller, tool, (stop, stopped)) =
            (caller.clone(), tool.to_owned(), watch::channel(None));
        let call =
            OpenCall { id, caller, tool, arrived: Instant::now(), state: State::Waiting, stop };
        lock(&self.open).insert(id, call);
        self.entered.notify_one();
        Registration { calls: self, id, stop: stopped, _tracked: self.tracker.token() }
    }

    /// The oldest comes first.
    pub(crate) fn list(&self) -> Vec<OpenCall> {
        let mut calls: Vec<_> = lock(&self.open).values().cloned().collect();
        calls.sort_by_key(|call| call.arrived);
        calls
    }

    pub(super) fn get(&self, id: CallId) -> Option<OpenCall> {
        lock(&self.open).get(&id).cloned()
    }

    /// Resolves when no call waits or runs.
    pub(crate) async fn idle(&self) {
        self.tracker.close();
        self.tracker.wait().await;
    }
}

impl OpenCall {
    /// Ends the call and its processes, and tells its caller.
    pub(super) fn stop(&self, why: Stop) {
        self.stop.send_modify(|first| _ = first.get_or_insert(why));
    }

    pub(super) fn pending(&self) -> Option<&Pending> {
        match &self.state {
            State::AwaitingApproval(pending) => Some(pending),
            State::Waiting | State::Running => None,
        }
    }
}

impl State {
    pub(super) fn as_str(&self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::AwaitingApproval(_) => "awaiting_approval",
            Self::Running => "running",
        }
    }
}

impl Registration<'_> {
    pub(super) fn set(&self, state: State) {
        lock(&self.calls.open).entry(self.id).and_modify(|call| call.state = state);
    }

    /// Shows the call to approvers, if `has_room` says so of all that wait already.
    pub(super) fn offer(
        &self,
        pending: Pending,
        has_room: impl FnOnce(&mut dyn Iterator<Item = (&Caller, &Pending)>) -> bool,
    ) -> bool {
        let mut open = lock(&self.calls.open);
        let fits = has_room(&mut open.values().filter_map(|it| Some((&*it.caller, it.pending()?))));
        if fits {
            open.entry(self.id).and_modify(|it| it.state = State::AwaitingApproval(pending.into()));
        }
        fits
    }

    pub(super) async fn stopped(&self) -> Stop {
        let why = self.stop.clone().wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        why.unwrap_or(Stop::Gateway)
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        lock(&self.calls.open).remove(&self.id);
    }
}

impl fmt::Display for OpenCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, caller, tool, arrived, state, .. } = self;
        let (tool, state, seconds) = (printable(tool), state.as_str(), arrived.elapsed().as_secs());
        write!(f, "{tool} as {} ({state}, {seconds} s old, id {id})", caller.tenant_role)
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
        first.set(State::Running);
        let listed: Vec<_> = calls.list().iter().map(ToString::to_string).collect();
        assert!(listed[0].starts_with("First as default/default (running, 3 s old"), "{listed:?}");
        assert!(listed[1].starts_with("Second as default/default (waiting, 0 s old"), "{listed:?}");

        calls.get(second.id).unwrap().stop(Stop::ShutOut);
        assert!(matches!(second.stopped().now_or_never(), Some(Stop::ShutOut)));
        assert!(first.stopped().now_or_never().is_none());
        drop(second);
        assert!(calls.get(Uuid::from_u128(1)).is_none());
        assert!(calls.idle().now_or_never().is_none());
        drop(first);
        assert!(calls.list().is_empty() && calls.idle().now_or_never().is_some());
    }
}
