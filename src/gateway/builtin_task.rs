//! What the process of a built-in tool is told about its call.

use std::io;
use std::path::Path;
use std::sync::Arc;

use secrecy::ExposeSecret;

use super::{CallError, Request};
use crate::agentsmd::Step;
use crate::backends::builtin::Task;
use crate::backends::builtin::workspace::{Context, UserGit};
use crate::config::{CommandsFile, FILE_NAME};
use crate::executor::WorkerError;
use crate::identity::Caller;
use crate::model::{Kind, WorkspaceTool};
use crate::sandbox::{Hidden, ResolvedRole};

pub(super) async fn command(
    file: &Arc<CommandsFile>,
    steps: &[Step],
    request: &Request,
    resolved: &ResolvedRole,
) -> Result<Task, CallError> {
    let worktree = resolved.worktree(request.caller.worktree.as_deref()).map(Path::to_owned);
    let file = file.clone();
    let dir = resolved.lane().run(move || file.run_dir(worktree.as_deref())).await?;
    let dir =
        dir.ok_or_else(|| WorkerError::from(io::Error::other("the caller has no worktree")))?;
    Ok(Task::Command { dir, steps: steps.iter().cloned().map(Into::into).collect() })
}

pub(super) async fn workspace(
    spec: &WorkspaceTool,
    request: &Request,
    resolved: &ResolvedRole,
    hidden: &Hidden,
) -> Result<Task, CallError> {
    let caller = &request.caller;
    let worktree = resolved.worktree(caller.worktree.as_deref()).map(Path::to_owned);
    let git = match worktree.clone() {
        // The operator's own git identity is not a remote caller's.
        _ if resolved.config.has_tenants || resolved.tenant().worktree.is_none() => {
            UserGit::named(&caller.subject, &email(caller))
        }
        Some(worktree) if spec.kind == Kind::Git => {
            resolved.lane().run(move || UserGit::of_this_user(&worktree)).await?
        }
        _ => UserGit::default(),
    };
    let auth_token =
        resolved.tenant().auth_token.as_ref().filter(|_| spec.kind == Kind::Orchestrator);
    // A later start may find a config at the top of the worktree.
    let findable = worktree.as_ref().map(|worktree| worktree.join(FILE_NAME));
    let secrets = resolved.secrets().and(&hidden.secrets);
    let context = Context {
        worktree,
        protected: resolved.config.path.iter().cloned().chain(findable).collect(),
        hide: resolved.role.isolated().map(|own| own.limits.hide.clone()).unwrap_or_default(),
        also_hidden: hidden.aliases.iter().map(Into::into).collect(),
        max_output: resolved.role.max_output,
        margin: if secrets.is_empty() { 0 } else { secrets.margin() },
        role: caller.tenant_role.role.to_string(),
        task_id: caller.task_id.clone(),
        session_id: caller.session_id.clone(),
        server_url: resolved.tenant().server_url.clone(),
        auth_token: auth_token.map(|token| token.expose_secret().to_owned()),
        traceparent: request.traceparent.as_ref().map(|parent| parent.as_str().to_owned()),
        git,
    };
    Ok(Task::Workspace { operation: spec.operation, context: context.into() })
}

fn email(caller: &Caller) -> String {
    let Caller { subject, tenant_role, .. } = caller;
    if subject.contains('@') {
        subject.clone()
    } else {
        format!("{subject}@{}.invalid", tenant_role.tenant)
    }
}
