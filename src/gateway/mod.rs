//! The path of a call, shared by every way in. Knows nothing of wire formats.

mod admission;
mod approvals;
mod approvers;
pub(crate) mod audit;
mod builtin_task;
mod calls;
mod conversations;
mod dispatch;
mod error;
mod following;
mod hidden_uris;
mod metrics;
pub(crate) mod operating;
mod per_caller;
mod record;
mod request;
mod result;
mod run;
mod traces;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use self::admission::{Admission, Quotas};
use self::approvals::Approvals;
pub(crate) use self::approvals::{ANSWER_WITHIN, Approval, Question};
use self::approvers::Webhooks;
use self::audit::Trail;
use self::audit::activity::Windows;
use self::audit::refused_tokens::RefusedTokens;
use self::calls::{CallId, Calls, Registration, State, Stop};
use self::conversations::Conversations;
use self::error::CallError;
pub(crate) use self::following::Following;
use self::metrics::Metrics;
use self::operating::{Presence, SessionRegister};
use self::record::Record;
pub(crate) use self::request::{Arrival, Reply, Request};
pub(crate) use self::run::{Command, NotRun, Ran};
use self::traces::Traces;
use crate::catalog::{Catalog, Snapshot, SnapshotHandle, Stage};
use crate::cluster::Store;
use crate::executor::Executor;
use crate::identity::{AuthError, Caller, Credential, Verifier};
use crate::model::{Answer, Offer, Progress, TenantRole};
use crate::policy::{self, Decision};
use crate::sandbox::ResolvedRole;
use crate::sys::lane::Stalled;
use crate::sys::workload::HEAVY_BYTES;

/// How soon a stream ends once its token has expired or been revoked.
const CREDENTIAL_RECHECK: Duration = Duration::from_secs(1);
/// How long shutting down waits for calls to end, and then for their audit lines.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(1);

/// Who can see and decide on its calls.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Hosting {
    /// It serves whoever started it, and the person at this machine does.
    Local,
    /// It serves tokens over HTTP, and its operators do.
    Hosted,
}

pub(crate) struct Gateway {
    pub(crate) catalog: Catalog,
    pub(crate) verifier: Verifier,
    pub(crate) admission: Admission,
    pub(crate) metrics: Metrics,
    pub(crate) calls: Calls,
    pub(crate) sessions: SessionRegister,
    pub(crate) traces: Traces,
    hosting: Hosting,
    executor: Arc<Executor>,
    approvals: Approvals,
    webhooks: Webhooks,
    conversations: Conversations,
    /// Once no person's answer can arrive any more.
    closed_to_answers: CancellationToken,
    presence: Presence,
    trail: Trail,
    refused_tokens: RefusedTokens,
    windows: Windows,
}

impl Gateway {
    pub(crate) fn start(
        catalog: Catalog,
        executor: Arc<Executor>,
        verifier: Verifier,
        hosting: Hosting,
    ) -> Arc<Self> {
        let gateway = Arc::new(Self {
            catalog,
            verifier,
            hosting,
            executor,
            traces: Traces::from_environment(),
            admission: Admission::default(),
            metrics: Metrics::default(),
            calls: Calls::default(),
            sessions: SessionRegister::default(),
            approvals: Approvals::default(),
            webhooks: Webhooks::default(),
            conversations: Conversations::default(),
            closed_to_answers: CancellationToken::new(),
            presence: Presence::default(),
            trail: Trail::default(),
            refused_tokens: RefusedTokens::default(),
            windows: Windows::default(),
        });
        gateway.attend();
        gateway
    }

    pub(crate) async fn identify(&self, credential: &Credential) -> Result<Arc<Caller>, AuthError> {
        credential.caller(&self.catalog.config(), &self.verifier).await
    }

    pub(crate) fn snapshots(&self, caller: &Caller) -> SnapshotHandle {
        self.catalog.snapshots(&caller.tenant_role, caller.worktree.as_deref(), caller.as_subject())
    }

    /// Resolves once `credential` is no longer accepted.
    pub(crate) async fn lapsed(&self, credential: &Credential) -> AuthError {
        if let Credential::Local(_) = credential {
            return std::future::pending().await;
        }
        loop {
            if let Err(why) = self.identify(credential).await {
                return why;
            }
            tokio::time::sleep(CREDENTIAL_RECHECK).await;
        }
    }

    /// For a request that `error` kept from becoming a call.
    pub(crate) async fn record_refusal(&self, credential: &Credential, error: &AuthError) {
        let config = self.catalog.config();
        if config.audit.is_some()
            && !matches!(error, AuthError::Unavailable(_))
            && let Some(genuine) = credential.genuine(&config, &self.verifier).await
        {
            self.refused_tokens.record(&self.trail, &config, genuine, error).await;
        }
    }

    /// Dropping the future cancels the call, whether it waits or runs.
    pub(crate) async fn call(
        self: &Arc<Self>,
        request: Request,
        arguments: Map<String, Value>,
    ) -> Reply {
        let (gateway, id, workload) = (self.clone(), CallId::new_v4(), request.workload.clone());
        let TenantRole { tenant, role } = &request.caller.tenant_role;
        let span = tracing::warn_span!("call", %tenant, %role, %id);
        let call = async move {
            let registration = gateway.calls.enter(id, &request.caller, request.short_name());
            let mut record = Record::new(&gateway, id, &request, &arguments);
            let outcome = tokio::select! {
                biased;
                outcome = gateway.attempt(&request, arguments, &registration, &mut record) => outcome,
                why = registration.stopped() => Err(why.into()),
            };
            // Being killed breaks a program's connections, and advice on those would mislead.
            let note = outcome.as_ref().err().and_then(|it| record.traffic_note(!it.is_imposed()));
            let (secrets, has_started) = (record.secrets.clone(), record.has_started());
            record.finish(&outcome).await;
            let explain =
                |error: CallError| error.for_caller(&request, note, has_started, &secrets);
            outcome.map_or_else(explain, Reply::Answer)
        };
        workload.carry(call.instrument(span)).await
    }

    async fn attempt(
        self: &Arc<Self>,
        request: &Request,
        arguments: Map<String, Value>,
        registration: &Registration<'_>,
        record: &mut Record<'_>,
    ) -> Result<Answer, CallError> {
        let Request { caller, method, name, approval, progress, .. } = request;
        let (handle, cluster) = (self.snapshots(caller), self.cluster());
        let snapshot = snapshot_for_call(&handle, request).await?;
        snapshot.resolved.iter().for_each(|resolved| record.within(resolved, caller));
        snapshot.find(method.offer(), name).inspect(|tool| record.concerns(tool));
        let mut has_waited = false;
        let mut permit = match policy::decide(caller, &snapshot, method, name, arguments)? {
            Decision::Run(permit) => permit,
            Decision::Ask(call) if call.resolved().role.approvers.is_empty() => {
                let settled = self.approvals.settle(caller, call, approval, cluster.as_deref());
                settled.await.inspect(|_| record.approved_by(caller.subject.clone()))?
            }
            Decision::Ask(call) => {
                has_waited = true;
                Box::pin(self.await_approver(request, call, registration, record)).await?
            }
        };
        let say_waiting = || {
            has_waited = true;
            drop(progress.try_send(Progress::note("waiting for a free slot")));
        };
        let mut slot =
            self.admission.admit(caller, quotas(permit.resolved()), cluster, say_waiting).await?;
        let latest = if has_waited | request.wait_for_reader().await {
            self.identify(&request.credential).await?;
            snapshot_for_call(&handle, request).await?
        } else {
            handle.current().await?
        };
        if !Arc::ptr_eq(&latest, &snapshot) {
            permit = permit.renew(caller, &latest)?;
        }
        record.start(&permit).await.map_err(CallError::Unrecorded)?;
        slot.start();
        registration.set(State::Running);
        self.dispatch(request, &permit, record).await
    }

    /// What replicas share, if this is one.
    pub(crate) fn cluster(&self) -> Option<Arc<Store>> {
        self.verifier.store.of(&self.catalog.config())
    }

    /// Whether a call would get past the audit log.
    pub(crate) async fn can_record(&self) -> bool {
        match &self.catalog.config().audit {
            Some(audit) => self.trail.probe(&audit.path).await.is_ok(),
            None => true,
        }
    }

    /// Cancels the calls that remain. Returns once every process that the gateway started is gone.
    pub(crate) async fn shut_down(&self) {
        self.catalog.close();
        self.calls.list().iter().for_each(|call| call.stop(Stop::Gateway));
        tokio::task::yield_now().await;
        let _ = timeout(SHUTDOWN_WAIT, self.calls.idle()).await;
        self.executor.shut_down().await;
        self.admission.settled().await;
        let last_words =
            async { tokio::join!(self.withdraw(), self.trail.flushed(), self.traces.flushed()) };
        let _ = timeout(SHUTDOWN_WAIT, last_words).await;
    }
}

/// A call right after a save runs the saved code, even if the watcher has not woken yet.
async fn snapshot_for_call(
    handle: &SnapshotHandle,
    request: &Request,
) -> Result<Arc<Snapshot>, Stalled> {
    let (Request { caller, name, workload, .. }, offer) = (request, request.method.offer());
    // A server that is slow to start holds up only the calls that may be for it.
    let is_known = |snapshot: &Snapshot| match snapshot.stage {
        // Which server a URI belongs to depends on them all.
        Stage::Scanned => {
            offer != Offer::Resource && policy::visible(caller, snapshot, offer, name).is_ok()
        }
        stage => stage >= Stage::Settled,
    };
    let mut snapshot = handle.in_time(is_known).await?;
    // A hidden tool is not waited for, since the wait would show that it exists.
    let role =
        snapshot.resolved.as_ref().map(|resolved| &resolved.role).filter(|_| offer == Offer::Tool);
    if let Some(role) = role.filter(|role| policy::lets_through(caller, role, offer, name).is_ok())
    {
        let validates = role.validate;
        snapshot = handle.refreshed(snapshot, name).await?;
        if validates && snapshot.tool(name).is_some_and(|tool| tool.is_slow_to_compile()) {
            workload.add(HEAVY_BYTES).await;
        }
    }
    Ok(snapshot)
}

fn quotas(resolved: &ResolvedRole) -> Quotas {
    Quotas {
        concurrency: resolved.config.concurrency,
        is_shared: resolved.config.tenants.len() > 1,
        tenant: resolved.tenant().quota,
        role: resolved.role.quota,
    }
}
