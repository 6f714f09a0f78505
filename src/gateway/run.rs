//! Hands a permitted call to the executor.

use std::collections::BTreeMap;

use super::{Gateway, Request};
use crate::builtin;
use crate::config::Environment;
use crate::executor::{Answer, Call, Content, Failure};
use crate::policy::Permit;

impl Gateway {
    pub(super) async fn run(
        &self,
        request: &Request<'_>,
        permit: &Permit<'_>,
    ) -> Result<Answer, Failure> {
        let (caller, terms, name) = (request.caller, permit.terms(), permit.tool().name());
        let traceparent = request.traceparent.as_ref().map(|parent| parent.as_str());
        let (work, purpose) = builtin::work(caller, permit, traceparent).await?;
        let envelope = terms.envelope(caller.worktree.as_deref(), purpose);
        if caller.worktree.is_some() {
            self.catalog.note_grants(terms, &envelope);
        }
        let call = Call {
            label: name,
            work,
            arguments: permit.arguments(),
            bound: permit.bound(),
            envelope: &envelope,
            env: call_variables(request, permit),
            timeout: permit.timeout(),
            max_output: terms.role.max_output,
            progress: &request.progress,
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
