//! The path of a call, shared by every way in. Knows nothing of wire formats.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value};
use tokio::sync::mpsc;

use crate::admission::{Admission, Busy};
use crate::builtin::Task;
use crate::catalog::{Catalog, Purpose, Shelf, Snapshot};
use crate::config::Environment;
use crate::executor::{Answer, Call, Content, Executor, Failure, Progress, Work};
use crate::identity::Caller;
use crate::policy::{self, Denial, Permit};
use crate::sources::Action;

pub(crate) struct Gateway {
    pub(crate) catalog: Catalog,
    executor: Arc<Executor>,
    admission: Admission,
}

/// Why a call has no answer from its tool.
#[derive(Debug)]
pub(crate) enum NoAnswer {
    Denied(Denial),
    Busy(Busy),
    Failed(Failure),
}

/// A tool that is absent, or hidden from the caller, who cannot tell which.
#[derive(Debug, thiserror::Error)]
#[error("Unknown tool: {0}")]
pub(crate) struct UnknownTool(String);

impl NoAnswer {
    /// What the caller of the tool `name` is told.
    fn for_caller(self, name: &str) -> Result<Answer, UnknownTool> {
        Ok(Answer::error(match self {
            Self::Denied(denial) if denial.is_hidden() => return Err(UnknownTool(name.to_owned())),
            Self::Denied(denial) => format!("{name} was not run: {denial}"),
            Self::Busy(busy) => format!("{name} was not run: {busy}"),
            Self::Failed(failure) => {
                tracing::warn!("{name} {failure}");
                let caveat =
                    if failure.may_have_run() { " It may have done part of its work." } else { "" };
                format!("{name} {failure}.{caveat}")
            }
        }))
    }
}

impl Gateway {
    pub(crate) fn new(catalog: Catalog, executor: Arc<Executor>) -> Self {
        Self { catalog, executor, admission: Admission::new() }
    }

    /// Dropping the future cancels the call, whether it waits or runs.
    pub(crate) async fn call(
        &self,
        caller: &Caller,
        name: &str,
        arguments: Map<String, Value>,
        progress: mpsc::Sender<Progress>,
    ) -> Result<Answer, UnknownTool> {
        let shelf = self.catalog.shelf(&caller.seat);
        let snapshot = snapshot_for_call(&shelf, name).await;
        let attempt = async {
            let permit =
                policy::decide(caller, &snapshot, name, arguments).map_err(NoAnswer::Denied)?;
            let concurrency = permit.terms().config.concurrency;
            let _slot = self.admission.admit(concurrency).await.map_err(NoAnswer::Busy)?;
            let latest = shelf.current();
            let permit = if Arc::ptr_eq(&latest, &snapshot) {
                permit
            } else {
                permit.renew(caller, &latest).map_err(NoAnswer::Denied)?
            };
            self.run(caller, &permit, &progress).await.map_err(NoAnswer::Failed)
        };
        attempt.await.or_else(|no_answer| no_answer.for_caller(name))
    }

    /// Returns once every process that the gateway started is gone.
    pub(crate) async fn shut_down(&self) {
        self.catalog.close();
        tokio::task::yield_now().await;
        self.executor.shut_down().await;
    }

    async fn run(
        &self,
        caller: &Caller,
        permit: &Permit<'_>,
        progress: &mpsc::Sender<Progress>,
    ) -> Result<Answer, Failure> {
        let (terms, name) = (permit.terms(), permit.tool().name());
        let (work, purpose) = match &permit.tool().action {
            Action::Python(program) => (Work::Python(program), Purpose::General),
            Action::Workspace(spec) => Task::workspace(spec, caller, permit).await?,
        };
        let envelope = terms.envelope(caller.worktree.as_deref(), purpose);
        let call = Call {
            label: name,
            work,
            arguments: permit.arguments(),
            bound: permit.bound(),
            envelope: &envelope,
            env: call_variables(caller, permit),
            timeout: permit.timeout(),
            max_output: terms.role.max_output,
            progress,
            secret: terms.tenant().auth_token.as_ref(),
        };
        let mut answer = self.executor.call(call).await?;
        // Many agents catch an error and return its text. Their answer stays as they wrote it.
        if let Content::Text(text) = &mut answer.content
            && (answer.is_error || text.contains("[Errno "))
            && let Some(hint) = envelope.hint(text)
        {
            tracing::warn!(role = %caller.seat.role, "{name}: {hint}");
            if answer.is_error {
                text.extend(["\n", &hint]);
            }
        }
        Ok(answer)
    }
}

/// A call right after a save runs the saved code, even if the watcher has not woken yet.
async fn snapshot_for_call(shelf: &Shelf, name: &str) -> Arc<Snapshot> {
    let snapshot = shelf.settled().await;
    match policy::visible(&snapshot, name) {
        Ok((_, tool)) if tool.is_stale() => shelf.refreshed(name).await,
        _ => snapshot,
    }
}

fn call_variables(caller: &Caller, permit: &Permit<'_>) -> BTreeMap<&'static str, String> {
    let mut env =
        BTreeMap::from([("RAPPMCP_CALL_TIMEOUT", permit.timeout().as_secs_f64().to_string())]);
    if let Environment::Own(_) = permit.terms().role.environment {
        env.insert("RAPPMCP_SUBJECT", caller.subject.clone());
        env.extend(caller.task_id.clone().map(|id| ("SA_TASK_ID", id)));
        env.extend(caller.session_id.clone().map(|id| ("SA_SESSION_ID", id)));
    }
    env
}
