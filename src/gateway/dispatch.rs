//! Hands a permitted call to its backend, and the answer to the result stage.

use std::collections::BTreeMap;

use super::result::ResultStage;
use super::{CallError, Gateway, Request, builtin_task};
use crate::backends::Action;
use crate::backends::builtin::Task;
use crate::backends::upstream::UpstreamCall;
use crate::config::Environment;
use crate::executor::{Work, WorkerCall};
use crate::model::network::Traffic;
use crate::model::{Answer, Reporter, Traceparent};
use crate::policy::Permit;

impl Gateway {
    pub(super) async fn dispatch(
        &self,
        request: &Request,
        permit: &Permit<'_>,
        traffic: &Traffic,
    ) -> Result<Answer, CallError> {
        let (resolved, tool, workload) = (permit.resolved(), permit.tool(), &request.workload);
        let worktree = request.caller.worktree.as_deref();
        let spec = &self.catalog.process_spec(resolved, worktree, tool.purpose(resolved)).await?;
        let (secrets, max_output) = (&tool.secrets(resolved), resolved.role.max_output);
        let progress = || Reporter::new(&request.progress, secrets.clone());
        let in_worker = |work| {
            self.executor.call(WorkerCall {
                label: tool.name(),
                work,
                arguments: permit.arguments(),
                bound: permit.bound(),
                spec,
                env: call_variables(request, permit),
                timeout: permit.timeout(),
                max_output,
                progress: progress(),
                secrets,
                traffic,
                workload,
            })
        };

        let outcome = match &tool.action {
            Action::Python(program) => in_worker(Work::Python(program)).await,
            Action::Command { file, steps, .. } => {
                let task = builtin_task::command(file, steps, request, resolved).await?;
                in_worker(task.into_work()?).await
            }
            Action::Workspace(workspace_tool) => {
                let task = builtin_task::workspace(workspace_tool, request, resolved).await?;
                in_worker(task.into_work()?).await
            }
            Action::Chat { url } => in_worker(Task::Chat { url: url.clone() }.into_work()?).await,
            Action::Server { upstream, name } => {
                let mut arguments = permit.arguments().as_object().cloned().unwrap_or_default();
                arguments.extend(permit.bound().clone());
                let call = UpstreamCall {
                    tool: name,
                    arguments,
                    spec,
                    timeout: permit.timeout(),
                    progress: progress(),
                    traceparent: request.traceparent.as_ref().map(Traceparent::as_str),
                    traffic,
                    workload,
                };
                Ok(Box::pin(upstream.call(call)).await?.into())
            }
        };

        let extras = tool.definition.extras.as_ref();
        let stage = ResultStage {
            tool: tool.name(),
            secrets,
            max_output,
            has_output_schema: extras.is_some_and(|it| it.output_schema.is_some()),
            spec: (!tool.is_remote()).then_some(spec),
            traffic,
        };
        match outcome {
            Ok(raw) => Ok(stage.finish(raw).await),
            Err(mut error) => {
                let output = error.take_output().map(|output| stage.redact_and_limit(output));
                Err(CallError::Worker { error, output })
            }
        }
    }
}

fn call_variables(request: &Request, permit: &Permit<'_>) -> BTreeMap<&'static str, String> {
    let caller = &request.caller;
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
