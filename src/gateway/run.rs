//! Hands a permitted call to the executor, or to its upstream server.

use std::collections::BTreeMap;

use super::{Gateway, NoAnswer, Request};
use crate::config::Environment;
use crate::executor::{Answer, Call, Content, Failure};
use crate::policy::Permit;
use crate::sources::Action;
use crate::{builtin, upstream};

impl Gateway {
    pub(super) async fn run(
        &self,
        request: &Request<'_>,
        permit: &Permit<'_>,
    ) -> Result<Answer, NoAnswer> {
        let (caller, terms, tool) = (request.caller, permit.terms(), permit.tool());
        let traceparent = request.traceparent.as_ref().map(|parent| parent.as_str());
        let envelope = terms.envelope(caller.worktree.as_deref(), builtin::purpose(terms, tool));
        if caller.worktree.is_some() {
            self.catalog.note_grants(terms, &envelope);
        }
        let mut answer = if let Action::Server { upstream, name } = &tool.action {
            let mut arguments = permit.arguments().as_object().cloned().unwrap_or_default();
            arguments.extend(permit.bound().clone());
            let extras = tool.definition.extras.as_ref();
            let call = upstream::Call {
                tool: name,
                arguments,
                envelope: &envelope,
                timeout: permit.timeout(),
                max_output: terms.role.max_output,
                has_output_schema: extras.is_some_and(|it| it.output_schema.is_some()),
                progress: &request.progress,
                traceparent,
                secret: terms.tenant().auth_token.as_ref(),
            };
            let answer = upstream.call(call).await?;
            if !upstream.is_command() {
                return Ok(answer);
            }
            answer
        } else {
            let call = Call {
                label: tool.name(),
                work: builtin::work(caller, permit, traceparent).await.map_err(Failure::from)?,
                arguments: permit.arguments(),
                bound: permit.bound(),
                envelope: &envelope,
                env: call_variables(request, permit),
                timeout: permit.timeout(),
                max_output: terms.role.max_output,
                progress: &request.progress,
                secret: terms.tenant().auth_token.as_ref(),
            };
            self.executor.call(call).await?
        };
        // Many agents catch an error and return its text. Their answer stays as they wrote it.
        if let Content::Text(text) = &mut answer.content
            && (answer.is_error || text.contains("[Errno "))
            && let Some(hint) = envelope.hint(text)
        {
            tracing::warn!(role = %caller.seat.role, "{}: {hint}", tool.name());
            if answer.is_error {
                text.extend(["\n", &hint]);
            }
        }
        Ok(answer)
    }
}

fn call_variables(request: &Request<'_>, permit: &Permit<'_>) -> BTreeMap<&'static str, String> {
    let caller = request.caller;
    let mut env =
        BTreeMap::from([("RAPPMCP_CALL_TIMEOUT", permit.timeout().as_secs_f64().to_string())]);
    env.extend(
        request.traceparent.as_ref().map(|parent| ("TRACEPARENT", parent.as_str().to_owned())),
    );
    if let Environment::Own(_) = permit.terms().role.environment {
        env.insert("RAPPMCP_SUBJECT", caller.subject.clone());
        env.extend(caller.task_id.clone().map(|id| ("SA_TASK_ID", id)));
        env.extend(caller.session_id.clone().map(|id| ("SA_SESSION_ID", id)));
    }
    env
}
