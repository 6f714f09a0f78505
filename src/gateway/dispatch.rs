//! Hands a permitted call to the executor, or to its upstream server.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{CallError, Gateway, Request};
use crate::backends::{Action, upstream};
use crate::config::Environment;
use crate::executor::{WorkerCall, WorkerError};
use crate::model::{Answer, Content, Traceparent};
use crate::policy::Permit;
use crate::sandbox::ProcessSpec;

impl Gateway {
    pub(super) async fn run(
        &self,
        request: &Request<'_>,
        permit: &Permit<'_>,
    ) -> Result<Answer, CallError> {
        let (caller, resolved, tool) = (request.caller, permit.resolved(), permit.tool());
        let spec = resolved.spec(caller.worktree.as_deref(), tool.purpose(resolved));
        if caller.worktree.is_some() {
            self.catalog.note_grants(resolved, &spec);
        }
        let mut answer = match &tool.action {
            Action::Server { upstream, name } => {
                let answer = upstream.call(relayed(request, permit, name, &spec)).await?;
                if !upstream.is_command() {
                    return Ok(answer);
                }
                answer
            }
            _ => self.execute(request, permit, &spec).await?,
        };
        // Many agents catch an error and return its text. Their answer stays as they wrote it.
        if let Content::Text(text) = &mut answer.content
            && (answer.is_error || text.contains("[Errno "))
            && let Some(hint) = spec.hint(text)
        {
            tracing::warn!(role = %caller.tenant_role.role, "{}: {hint}", tool.name());
            if answer.is_error {
                text.extend(["\n", &hint]);
            }
        }
        Ok(answer)
    }

    async fn execute(
        &self,
        request: &Request<'_>,
        permit: &Permit<'_>,
        spec: &Arc<ProcessSpec>,
    ) -> Result<Answer, WorkerError> {
        let traceparent = request.traceparent.as_ref().map(Traceparent::as_str);
        let call = WorkerCall {
            label: permit.tool().name(),
            work: super::builtin_task::work(request.caller, permit, traceparent).await?,
            arguments: permit.arguments(),
            bound: permit.bound(),
            spec,
            env: call_variables(request, permit),
            timeout: permit.timeout(),
            max_output: permit.resolved().role.max_output,
            progress: &request.progress,
            secret: permit.resolved().tenant().auth_token.as_ref(),
        };
        self.executor.call(call).await
    }
}

fn relayed<'a>(
    request: &'a Request<'_>,
    permit: &'a Permit<'_>,
    tool: &'a str,
    spec: &'a Arc<ProcessSpec>,
) -> upstream::UpstreamCall<'a> {
    let mut arguments = permit.arguments().as_object().cloned().unwrap_or_default();
    arguments.extend(permit.bound().clone());
    let extras = permit.tool().definition.extras.as_ref();
    upstream::UpstreamCall {
        tool,
        arguments,
        spec,
        timeout: permit.timeout(),
        max_output: permit.resolved().role.max_output,
        has_output_schema: extras.is_some_and(|it| it.output_schema.is_some()),
        progress: &request.progress,
        traceparent: request.traceparent.as_ref().map(Traceparent::as_str),
        secret: permit.resolved().tenant().auth_token.as_ref(),
    }
}

fn call_variables(request: &Request<'_>, permit: &Permit<'_>) -> BTreeMap<&'static str, String> {
    let caller = request.caller;
    let mut env =
        BTreeMap::from([("RAPPMCP_CALL_TIMEOUT", permit.timeout().as_secs_f64().to_string())]);
    env.extend(
        request.traceparent.as_ref().map(|parent| ("TRACEPARENT", parent.as_str().to_owned())),
    );
    if let Environment::Isolated(_) = permit.resolved().role.environment {
        env.insert("RAPPMCP_SUBJECT", caller.subject.clone());
        env.extend(caller.task_id.clone().map(|id| ("SA_TASK_ID", id)));
        env.extend(caller.session_id.clone().map(|id| ("SA_SESSION_ID", id)));
    }
    env
}
