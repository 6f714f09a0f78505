//! Accounts for one call in the audit trail and the metrics, however it ends.

use std::io;
use std::path::PathBuf;
use std::time::Instant;

use serde_json::{Map, Value, json};

use super::{CallError, Gateway, Request};
use crate::catalog::Snapshot;
use crate::gateway::audit::{self, Event, Verdict};
use crate::gateway::metrics::CallLabels;
use crate::model::Answer;
use crate::policy::{Denial, Permit};
use crate::sys::digest::json_sha256;

/// A caller can ask for any name at all.
const MAX_LOGGED_NAME: usize = 128;

/// Writes the last line when it is dropped. Unless it was finished, that says "cancelled".
pub(super) struct Record<'a> {
    gateway: &'a Gateway,
    audit: Option<(PathBuf, audit::CallFacts<'a>)>,
    labels: CallLabels,
    reason: Option<String>,
    started: Option<Instant>,
}

impl<'a> Record<'a> {
    pub(super) fn new(
        gateway: &'a Gateway,
        request: &'a Request<'a>,
        snapshot: &Snapshot,
        arguments: &Map<String, Value>,
    ) -> Self {
        let (caller, tool) = (request.caller, snapshot.tool(request.tool));
        let audit = gateway.catalog.config().audit.as_ref().map(|settings| {
            let arguments = || Value::Object(arguments.clone());
            let call = audit::CallFacts {
                call_id: uuid::Uuid::new_v4().to_string(),
                tenant: caller.tenant_role.tenant.as_str(),
                role: caller.tenant_role.role.as_str(),
                issuer: caller.issuer.as_deref(),
                subject: &caller.subject,
                task_id: caller.task_id.as_deref(),
                session_id: caller.session_id.as_deref(),
                delegated_by: caller
                    .delegated_by
                    .iter()
                    .map(|it| json!({ "role": it.role, "jti": it.jti }))
                    .collect(),
                tool: &request.tool[..request.tool.floor_char_boundary(MAX_LOGGED_NAME)],
                source_sha256: tool.map(|tool| tool.source_sha256.clone()),
                arguments_sha256: json_sha256(arguments()),
                arguments: settings.arguments.then(arguments),
                trace_id: request.traceparent.as_ref().map(|parent| parent.trace_id()),
            };
            (settings.path.clone(), call)
        });
        let labels = CallLabels {
            tenant: caller.tenant_role.tenant.clone(),
            role: caller.tenant_role.role.clone(),
            tool: tool.map(|tool| tool.definition.name.clone()),
            outcome: "cancelled",
        };
        Self { gateway, audit, labels, reason: None, started: None }
    }

    /// The call may run only if this succeeds.
    pub(super) fn start(&mut self, permit: &Permit<'_>) -> io::Result<()> {
        if let Some((_, call)) = &mut self.audit {
            // The file may have changed while the call waited.
            call.source_sha256 = Some(permit.tool().source_sha256.clone());
        }
        self.write(Event::Start, &Verdict::default())?;
        self.started = Some(Instant::now());
        Ok(())
    }

    pub(super) fn finish(mut self, outcome: &Result<Answer, CallError>) {
        (self.labels.outcome, self.reason) = match outcome {
            Ok(answer) => (if answer.is_error { "error" } else { "ok" }, None),
            // The details can quote the arguments' names, which are the caller's text.
            Err(denied @ CallError::Denied(Denial::BadArguments(_))) => {
                (denied.outcome(), Some("the arguments do not fit its input schema".to_owned()))
            }
            Err(error) => (error.outcome(), Some(error.to_string())),
        };
    }

    fn write(&self, event: Event, verdict: &Verdict) -> io::Result<()> {
        let Some((path, call)) = &self.audit else { return Ok(()) };
        let written = self.gateway.trail.record(path, event, call, verdict);
        written.inspect_err(|error| {
            tracing::error!("cannot write the audit log {}: {error}", path.display())
        })
    }
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        let ran_for = self.started.map(|started| started.elapsed());
        let verdict = Verdict {
            reason: self.reason.take(),
            outcome: Some(self.labels.outcome),
            duration_ms: ran_for.map(|duration| duration.as_millis()),
        };
        // What is done is done; the failure has been logged.
        let _ = self.write(if ran_for.is_some() { Event::End } else { Event::Refused }, &verdict);
        self.gateway.metrics.count_call(self.labels.clone(), ran_for);
    }
}
