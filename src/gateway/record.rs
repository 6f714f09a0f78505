//! Accounts for one call in the audit trail and the metrics, however it ends.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Map, Value, json};

use super::audit::Setting;
use super::calls::{CallId, Stop};
use super::result::SandboxRefusal;
use super::traces::Span;
use super::{CallError, Gateway, Request};
use crate::backends::Tool;
use crate::config::Config;
use crate::gateway::audit::{self, Event, Queued, Verdict};
use crate::gateway::metrics::CallLabels;
use crate::identity::Caller;
use crate::model::network::Traffic;
use crate::model::{Answer, Method, Secrets};
use crate::policy::{Denial, Permit};
use crate::sandbox::ResolvedRole;
use crate::sys::digest::json_sha256;

/// Writes the last line when it is dropped. Unless it was finished, that says "cancelled".
pub(super) struct Record<'a> {
    gateway: &'a Gateway,
    audit: Option<(PathBuf, audit::CallFacts<'a>)>,
    labels: CallLabels,
    pub(super) traffic: Traffic,
    /// The role's, once that is known.
    pub(super) secrets: Secrets,
    /// What its sandbox refused, as the result stage found it.
    pub(super) obstacle: Option<SandboxRefusal>,
    pub(super) span: Span,
    /// The one that it was judged under.
    config: Arc<Config>,
    reason: Option<String>,
    setting: Option<Setting>,
    started: Option<Instant>,
    is_closed: bool,
}

impl<'a> Record<'a> {
    pub(super) fn new(
        gateway: &'a Gateway,
        id: CallId,
        request: &'a Request,
        arguments: &Map<String, Value>,
    ) -> Self {
        let (caller, config) = (&request.caller, gateway.catalog.config());
        let span = gateway.traces.of_call(id, request);
        let audit = config.audit.as_ref().map(|settings| {
            let arguments = || Value::Object(arguments.clone());
            let call = audit::CallFacts {
                call_id: id.to_string(),
                tenant: caller.tenant_role.tenant.as_str(),
                role: caller.tenant_role.role.as_str(),
                issuer: caller.issuer.as_deref(),
                subject: &caller.subject,
                claims: Some(&caller.claims).filter(|it| !it.is_empty()),
                task_id: caller.task_id.as_deref(),
                session_id: caller.session_id.as_deref(),
                delegated_by: caller
                    .delegated_by
                    .iter()
                    .map(|it| json!({ "role": it.role, "jti": it.jti }))
                    .collect(),
                method: (request.method != Method::CallTool).then(|| request.method.as_str()),
                tool: request.short_name().into(),
                arguments_sha256: json_sha256(arguments()),
                arguments: settings.arguments.then(arguments),
                trace_id: span.context().map(|it| it.trace_id().to_owned()),
                ..audit::CallFacts::default()
            };
            (settings.path.clone(), call)
        });
        let labels = CallLabels {
            tenant: caller.tenant_role.tenant.clone(),
            role: caller.tenant_role.role.clone(),
            tool: None,
            outcome: "cancelled",
        };
        let (traffic, secrets, obstacle, reason, setting, started, is_closed) = Default::default();
        Self {
            gateway,
            audit,
            labels,
            traffic,
            secrets,
            obstacle,
            span,
            config,
            reason,
            setting,
            started,
            is_closed,
        }
    }

    /// Once the caller's role is known.
    pub(super) fn within(&mut self, resolved: &ResolvedRole, caller: &Caller) {
        (self.secrets, self.config) = (resolved.secrets(), resolved.config.clone());
        if let Some((_, call)) = &mut self.audit {
            call.worktree =
                resolved.worktree(caller.worktree.as_deref()).map(|it| it.display().to_string());
        }
    }

    pub(super) fn approved_by(&mut self, subject: String) {
        self.span.note("approved");
        if let Some((_, call)) = &mut self.audit {
            call.approved_by = Some(subject);
        }
    }

    /// Which version of which tool the call is for.
    pub(super) fn concerns(&mut self, tool: &Tool) {
        if self.labels.tool.replace(tool.definition.name.clone()).is_none() {
            self.span.concerns(tool);
        }
        if let Some((_, call)) = &mut self.audit {
            call.source_sha256 = Some(tool.source_sha256.clone());
        }
    }

    /// The call may run only if this succeeds.
    pub(super) async fn start(&mut self, permit: &Permit<'_>) -> io::Result<()> {
        // The file may have changed while the call waited.
        self.concerns(permit.tool());
        self.begin(permit.tool().secrets(permit.resolved())).await
    }

    /// Likewise, for what is no tool.
    pub(super) async fn begin(&mut self, secrets: Secrets) -> io::Result<()> {
        self.secrets = secrets;
        let line = self.queue(Event::Start, &Verdict::default())?;
        self.started = Some(Instant::now());
        self.span.note("started");
        let Some(line) = line else { return Ok(()) };
        line.done().await.inspect_err(|error| match error.kind() {
            // That line may yet be written, and then needs its `end`.
            io::ErrorKind::TimedOut => tracing::error!("cannot write the audit log: {error}"),
            _ => self.started = None,
        })
    }

    pub(super) fn has_started(&self) -> bool {
        self.started.is_some()
    }

    pub(super) async fn finish(self, outcome: &Result<Answer, CallError>) {
        self.conclude(outcome.as_ref().map(|answer| (answer.is_error, None))).await;
    }

    /// `Ok` says whether it failed, and perhaps how.
    pub(super) async fn conclude(mut self, outcome: Result<(bool, Option<String>), &CallError>) {
        (self.labels.outcome, self.reason) = match &outcome {
            Ok((has_failed, how)) => (if *has_failed { "error" } else { "ok" }, how.clone()),
            // The details can quote the arguments' names, which are the caller's text.
            Err(denied @ CallError::Denied(Denial::BadArguments(_))) => {
                (denied.outcome(), Some("the arguments do not fit its input schema".to_owned()))
            }
            Err(stopped @ CallError::Cancelled(Stop::Gateway)) => (stopped.outcome(), None),
            Err(error) => (error.outcome(), Some(self.secrets.mask(&error.to_string()))),
        };
        if let Err(error) = outcome {
            let span = if let CallError::Denied(denial) = error { denial.span() } else { None };
            let line = span.and_then(|span| self.config.line(&span));
            self.setting = error.key().map(|key| Setting { key: key.to_owned(), line });
        }
        // A caller that has its answer finds its line, unless the log is stuck already.
        if let Some(line) =
            self.close().filter(|_| !matches!(outcome, Err(CallError::Unrecorded(_))))
        {
            let _ = line.done().await;
        }
    }

    /// What stood in the way of its connections.
    pub(super) fn traffic_note(&self, has_failed: bool) -> Option<String> {
        self.traffic.note(has_failed).map(|note| self.secrets.mask(&note))
    }

    fn close(&mut self) -> Option<Queued> {
        if std::mem::replace(&mut self.is_closed, true) {
            return None;
        }
        let ran_for = self.started.map(|started| started.elapsed());
        if let Some((note, tool)) = self.traffic_note(true).zip(self.labels.tool.as_ref()) {
            note.lines().for_each(|line| tracing::warn!("{tool}: {line}"));
        }
        let (hosts, blocked) = self.traffic.summary().unzip();
        let refused = blocked.as_ref().map_or(0, Vec::len);
        if let Some(note) = self.traffic.note(false).filter(|_| refused > 0) {
            self.obstacle = Some(SandboxRefusal { key: "network".to_owned(), why: note });
        }
        if let Some(SandboxRefusal { key, why }) =
            self.obstacle.take().filter(|_| self.setting.is_none())
        {
            self.setting = Some(Setting { key, line: None });
            self.reason.get_or_insert_with(|| self.secrets.mask(&why));
        }
        let masked = |places: Vec<String>| places.iter().map(|it| self.secrets.mask(it)).collect();
        let verdict = Verdict {
            hosts: hosts.map(masked),
            blocked: blocked.map(masked),
            reason: self.reason.take(),
            setting: self.setting.take(),
            outcome: Some(self.labels.outcome),
            duration_ms: ran_for.map(|duration| duration.as_millis()),
        };
        self.gateway.metrics.count_call(self.labels.clone(), ran_for, refused);
        self.span.end(self.labels.outcome, &self.secrets);
        // What is done is done; a failure has been logged.
        self.queue(if ran_for.is_some() { Event::End } else { Event::Refused }, &verdict).ok()?
    }

    fn queue(&mut self, event: Event, verdict: &Verdict) -> io::Result<Option<Queued>> {
        let Some((path, call)) = &mut self.audit else { return Ok(None) };
        call.arguments.iter_mut().for_each(|it| self.secrets.redacted().mask_value(it));
        if call.method.is_some() {
            call.tool = self.secrets.mask(&call.tool).into();
        }
        self.gateway.trail.record(path, event, call, verdict).map(Some).inspect_err(|error| {
            tracing::error!("cannot write the audit log {}: {error}", path.display());
        })
    }
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        self.close();
    }
}
