//! Hands a permitted call to its backend, and the answer to the result stage.

use std::collections::BTreeMap;

use super::hidden_uris;
use super::record::Record;
use super::result::{IMAGE_ROOM, ResultStage};
use super::{CallError, Gateway, Request, builtin_task};
use crate::backends::Action;
use crate::backends::builtin::Task;
use crate::backends::upstream::{UpstreamCall, UpstreamError};
use crate::executor::{Work, WorkerCall, WorkerError};
use crate::identity::Caller;
use crate::model::call_variables::{SESSION, SUBJECT, TASK, TIMEOUT};
use crate::model::{Answer, Kind, Method, Operation, Reporter, Traceparent};
use crate::policy::Permit;

const READ_FILE: Kind = Kind::File(Operation::ReadFile);

impl Gateway {
    pub(super) async fn dispatch(
        &self,
        request: &Request,
        permit: &Permit<'_>,
        record: &mut Record<'_>,
    ) -> Result<Answer, CallError> {
        let (resolved, tool, workload) = (permit.resolved(), permit.tool(), &request.workload);
        let personal = request.caller.personal(&resolved.role);
        let spec = &self.catalog.process_spec(resolved, personal, tool.purpose(resolved)).await?;
        let hidden = spec.find_hidden().await.map_err(WorkerError::from)?;
        record.secrets = record.secrets.and(&hidden.found.secrets);
        let Record { secrets, traffic, span, obstacle, .. } = record;
        let (secrets, traffic) = (&*secrets, &*traffic);
        let max_output = resolved.role.max_output;
        let shows_images = matches!(tool.action, Action::Workspace(it) if it.kind == READ_FILE);
        let is_app = request.method == Method::ReadResource && request.name.starts_with("ui://");
        let image_room = if shows_images || is_app { IMAGE_ROOM } else { 0 };
        let asker = request.asker.as_ref().map(|asker| asker.masking(secrets));
        let progress = || Reporter::new(&request.progress, secrets.clone());
        let in_worker = |work| {
            self.executor.call(WorkerCall {
                label: tool.name(),
                work,
                arguments: permit.arguments(),
                bound: permit.bound(),
                spec,
                env: call_variables(request, permit, span.context()),
                timeout: permit.timeout(),
                max_output,
                image_room,
                progress: progress(),
                asker: asker.clone(),
                secrets,
                traffic,
                workload,
            })
        };

        let outcome = match &tool.action {
            Action::Python(program) => {
                let kept_for = program.file.reuse.then(|| request.caller.subject_key());
                in_worker(Work::Python { program, kept_for }).await
            }
            Action::Command { .. } | Action::Program(_) => {
                let task = builtin_task::command(request, permit, spec).await?;
                in_worker(task.into_work()?).await
            }
            Action::Workspace(workspace_tool) => {
                let task = builtin_task::workspace(
                    workspace_tool,
                    request,
                    permit,
                    spec,
                    &hidden.found,
                    span.context(),
                )
                .await?;
                in_worker(task.into_work()?).await
            }
            Action::Chat { url } => in_worker(Task::Chat { url: url.clone() }.into_work()?).await,
            Action::Server { upstream, target } => {
                let mut relayed = self.traces.of_relay(span, request, upstream.server(), target);
                let call = UpstreamCall {
                    target,
                    method: &request.method,
                    name: &request.name,
                    subject: request.caller.as_subject(),
                    arguments: permit.all_arguments(),
                    spec,
                    timeout: permit.timeout(),
                    progress: progress(),
                    asker: asker.clone(),
                    responses: request.responses.as_ref(),
                    updates: request.updates.clone(),
                    traceparent: relayed.context(),
                    traffic,
                    workload,
                };
                let answer = Box::pin(upstream.call(call)).await.map_err(CallError::from);
                let outcome = answer.as_ref().map(|it| if it.is_error { "error" } else { "ok" });
                relayed.end(outcome.unwrap_or_else(CallError::outcome), secrets);
                let mut answer = answer?;
                if !hidden_uris::remove(&mut answer, request, permit) {
                    return Err(UpstreamError::Absent.into());
                }
                // The first release passed none on, and an upgrade shows a role nothing new.
                answer.meta.take_if(|_| {
                    resolved.role.resources.is_empty() && !resolved.config.is_strict()
                });
                Ok(answer.into())
            }
        };

        let extras = tool.definition.extras.as_ref();
        let stage = ResultStage {
            tool: tool.name(),
            secrets,
            max_output,
            image_room,
            ignored: permit.ignored(),
            has_output_schema: extras.is_some_and(|it| it.output_schema.is_some()),
            spec: (!tool.is_remote()).then_some(spec),
            is_built_in: matches!(tool.action, Action::Workspace(it) if it.kind != Kind::Shell),
            traffic,
        };
        match outcome {
            Ok(raw) => {
                let answer;
                (answer, *obstacle) = stage.finish(raw).await;
                Ok(answer)
            }
            Err(mut error) => {
                let output = error.take_output().map(|output| stage.redact_and_limit(output));
                Err(CallError::Worker { error, output })
            }
        }
    }
}

fn call_variables(
    request: &Request,
    permit: &Permit<'_>,
    trace: Option<&Traceparent>,
) -> BTreeMap<&'static str, String> {
    let mut env = BTreeMap::from([(TIMEOUT, permit.timeout().as_secs_f64().to_string())]);
    env.extend(trace.into_iter().flat_map(Traceparent::variables));
    if permit.resolved().role.isolated().is_some() {
        env.extend(caller_variables(&request.caller));
    }
    env
}

pub(super) fn caller_variables(caller: &Caller) -> impl Iterator<Item = (&'static str, String)> {
    let all = [
        (SUBJECT, Some(caller.subject.clone())),
        (TASK, caller.task_id.clone()),
        (SESSION, caller.session_id.clone()),
    ];
    all.into_iter().filter_map(|(name, value)| Some((name, value?)))
}
