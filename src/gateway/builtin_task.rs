//! The gateway's side of a call: what to run for a permit, and under which process spec.

use std::io;

use secrecy::ExposeSecret;

use crate::backends::Action;
use crate::backends::builtin::Task;
use crate::backends::builtin::workspace::{Context, UserGit};
use crate::config::FILE_NAME;
use crate::executor::Work;
use crate::identity::Caller;
use crate::model::{Kind, WorkspaceTool};
use crate::policy::Permit;

/// What the executor is to run for `permit`.
pub(crate) async fn work<'a>(
    caller: &Caller,
    permit: &'a Permit<'_>,
    traceparent: Option<&str>,
) -> io::Result<Work<'a>> {
    let task = match &permit.tool().action {
        Action::Python(program) => return Ok(Work::Python(program)),
        Action::Server { .. } => return Err(io::Error::other("its server runs it")),
        Action::Command { file, steps, .. } => {
            let dir = file.run_dir(permit.resolved().worktree(caller.worktree.as_deref()));
            let dir = dir.ok_or_else(|| io::Error::other("the caller has no worktree"))?;
            Task::Command { dir, steps: steps.iter().cloned().map(Into::into).collect() }
        }
        Action::Workspace(spec) => workspace_task(spec, caller, permit, traceparent).await,
        Action::Chat { url } => Task::Chat { url: url.clone() },
    };
    Ok(Work::Native { task: serde_json::to_value(task)? })
}

async fn workspace_task(
    spec: &WorkspaceTool,
    caller: &Caller,
    permit: &Permit<'_>,
    traceparent: Option<&str>,
) -> Task {
    let resolved = permit.resolved();
    let worktree = resolved.worktree(caller.worktree.as_deref()).map(ToOwned::to_owned);
    let git = match worktree.clone() {
        // The operator's own git identity is not a remote caller's.
        _ if resolved.config.has_tenants || resolved.tenant().worktree.is_none() => {
            UserGit::named(&caller.subject, &email(caller))
        }
        Some(worktree) if spec.kind == Kind::Git => {
            tokio::task::spawn_blocking(move || UserGit::of_this_user(&worktree))
                .await
                .unwrap_or_default()
        }
        _ => UserGit::default(),
    };
    let auth_token =
        resolved.tenant().auth_token.as_ref().filter(|_| spec.kind == Kind::Orchestrator);
    // A later start may find a config at the top of the worktree.
    let findable = worktree.as_ref().map(|worktree| worktree.join(FILE_NAME));
    let context = Context {
        worktree,
        protected: resolved.config.path.iter().cloned().chain(findable).collect(),
        max_output: resolved.role.max_output,
        role: caller.tenant_role.role.to_string(),
        task_id: caller.task_id.clone(),
        session_id: caller.session_id.clone(),
        server_url: resolved.tenant().server_url.clone(),
        auth_token: auth_token.map(|token| token.expose_secret().to_owned()),
        traceparent: traceparent.map(Into::into),
        git,
    };
    Task::Workspace { operation: spec.operation, context: context.into() }
}

fn email(caller: &Caller) -> String {
    let Caller { subject, tenant_role, .. } = caller;
    if subject.contains('@') {
        subject.clone()
    } else {
        format!("{subject}@{}.invalid", tenant_role.tenant)
    }
}
