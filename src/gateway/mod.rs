//! The path of a call, shared by every way in. Knows nothing of wire formats.

mod admission;
mod approvals;
pub(crate) mod audit;
mod builtin_task;
mod dispatch;
mod error;
mod metrics;
mod record;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;

use self::admission::{Admission, Quotas};
use self::approvals::Approvals;
pub(crate) use self::approvals::{ANSWER_WITHIN, Approval, Question};
use self::audit::Trail;
use self::error::CallError;
pub(crate) use self::error::Reply;
use self::metrics::Metrics;
use self::record::Record;
use crate::catalog::{Catalog, Snapshot, SnapshotHandle, Stage};
use crate::cluster::Store;
use crate::executor::Executor;
use crate::identity::{AuthError, Caller, Credential, Verifier};
use crate::model::Traceparent;
use crate::model::{Answer, Progress};
use crate::policy::{self, Decision, Permit};

/// How soon a stream ends once its token has expired or been revoked.
const CREDENTIAL_RECHECK: Duration = Duration::from_secs(1);

pub(crate) struct Gateway {
    pub(crate) catalog: Catalog,
    pub(crate) verifier: Verifier,
    pub(crate) admission: Admission,
    pub(crate) metrics: Metrics,
    executor: Arc<Executor>,
    approvals: Approvals,
    trail: Trail,
    calls: TaskTracker,
}

pub(crate) struct Request<'a> {
    pub(crate) caller: &'a Caller,
    /// What the caller showed, to be checked again if the call has to wait.
    pub(crate) credential: &'a Credential,
    pub(crate) tool: &'a str,
    pub(crate) traceparent: Option<Traceparent>,
    pub(crate) approval: Approval,
    pub(crate) progress: mpsc::Sender<Progress>,
}

impl Gateway {
    pub(crate) fn new(catalog: Catalog, executor: Arc<Executor>, verifier: Verifier) -> Self {
        let (admission, metrics, approvals, trail, calls) = Default::default();
        Self { catalog, verifier, admission, metrics, executor, approvals, trail, calls }
    }

    pub(crate) async fn identify(&self, credential: &Credential) -> Result<Arc<Caller>, AuthError> {
        credential.caller(&self.catalog.config(), &self.verifier).await
    }

    pub(crate) fn snapshots(&self, caller: &Caller) -> SnapshotHandle {
        self.catalog.snapshots(&caller.tenant_role, caller.worktree.as_deref())
    }

    /// Resolves once `credential` is no longer accepted.
    pub(crate) async fn lapsed(&self, credential: &Credential) {
        if let Credential::Local(_) = credential {
            return std::future::pending().await;
        }
        while self.identify(credential).await.is_ok() {
            tokio::time::sleep(CREDENTIAL_RECHECK).await;
        }
    }

    /// Dropping the future cancels the call, whether it waits or runs.
    pub(crate) async fn call(&self, request: &Request<'_>, arguments: Map<String, Value>) -> Reply {
        let _in_flight = self.calls.token();
        let handle = self.snapshots(request.caller);
        let snapshot = snapshot_for_call(&handle, request).await;
        let mut record = Record::new(self, request, &snapshot, &arguments);
        let outcome = self.attempt(request, arguments, &handle, &snapshot, &mut record).await;
        record.finish(&outcome);
        outcome.map_or_else(|error| error.for_caller(request.tool), Reply::Answer)
    }

    async fn attempt(
        &self,
        request: &Request<'_>,
        arguments: Map<String, Value>,
        handle: &SnapshotHandle,
        snapshot: &Arc<Snapshot>,
        record: &mut Record<'_>,
    ) -> Result<Answer, CallError> {
        let Request { caller, tool, approval, progress, .. } = request;
        let cluster = self.cluster();
        let mut permit = match policy::decide(caller, snapshot, tool, arguments)? {
            Decision::Run(permit) => permit,
            Decision::Ask(call) => {
                self.approvals.settle(caller, call, approval, cluster.as_deref()).await?
            }
        };
        let mut has_waited = false;
        let say_waiting = || {
            has_waited = true;
            drop(progress.try_send(Progress::note("waiting for a free slot")));
        };
        let mut slot = self.admission.admit(caller, limits(&permit), cluster, say_waiting).await?;
        if has_waited {
            self.identify(request.credential).await?;
        }
        let latest = handle.current();
        if !Arc::ptr_eq(&latest, snapshot) {
            permit = permit.renew(caller, &latest)?;
        }
        record.start(&permit).map_err(CallError::Unrecorded)?;
        slot.start();
        self.run(request, &permit).await
    }

    /// What replicas share, if this is one.
    pub(crate) fn cluster(&self) -> Option<Arc<Store>> {
        self.verifier.store.of(&self.catalog.config())
    }

    /// Whether a call would get past the audit log.
    pub(crate) fn can_record(&self) -> bool {
        self.catalog.config().audit.as_ref().is_none_or(|audit| Trail::check(&audit.path).is_ok())
    }

    /// Resolves when no call waits or runs.
    pub(crate) async fn idle(&self) {
        self.calls.close();
        self.calls.wait().await;
    }

    /// Returns once every process that the gateway started is gone.
    pub(crate) async fn shut_down(&self) {
        self.catalog.close();
        tokio::task::yield_now().await;
        self.executor.shut_down().await;
        self.admission.settled().await;
    }
}

/// A call right after a save runs the saved code, even if the watcher has not woken yet.
async fn snapshot_for_call(handle: &SnapshotHandle, request: &Request<'_>) -> Arc<Snapshot> {
    // A server that is slow to start holds up only the calls that may be for it.
    let is_known = |snapshot: &Snapshot| match snapshot.stage {
        Stage::Scanned => policy::visible(request.caller, snapshot, request.tool).is_ok(),
        stage => stage >= Stage::Settled,
    };
    let snapshot = handle.when(is_known).await;
    match policy::visible(request.caller, &snapshot, request.tool) {
        Ok((_, tool)) if tool.is_stale() => handle.refreshed(request.tool).await,
        _ => snapshot,
    }
}

fn limits(permit: &Permit<'_>) -> Quotas {
    let resolved = permit.resolved();
    Quotas {
        concurrency: resolved.config.concurrency,
        tenant: resolved.tenant().quota,
        role: resolved.role.quota,
    }
}
