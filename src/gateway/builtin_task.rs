//! What the process of a built-in tool is told about its call.

use std::io;
use std::path::Path;

use secrecy::ExposeSecret;
use serde_json::Value;

use super::{CallError, Request};
use crate::backends::Action;
use crate::backends::builtin::workspace::{Context, UserGit};
use crate::backends::builtin::{Task, steps};
use crate::config::FILE_NAME;
use crate::executor::WorkerError;
use crate::identity::Caller;
use crate::model::{Kind, Traceparent, WorkspaceTool};
use crate::policy::{Denial, Permit};
use crate::sandbox::{Hidden, ProcessSpec};

/// For a documented command, a program or `run_command`.
pub(super) async fn command(
    request: &Request,
    permit: &Permit<'_>,
    spec: &ProcessSpec,
) -> Result<Task, CallError> {
    let (resolved, tool, arguments) = (permit.resolved(), permit.tool(), permit.all_arguments());
    let worktree = resolved.worktree(request.caller.worktree.as_deref()).map(Path::to_owned);
    let (dir, input) = match &tool.action {
        Action::Command { file, .. } => {
            let file = file.clone();
            (resolved.lane().run(move || file.run_dir(worktree.as_deref())).await?, None)
        }
        Action::Program(program) => {
            let dir = program.cwd.as_ref().map(|cwd| cwd.within(worktree.as_deref()));
            let input = program.reads_json.then(|| format!("{}\n", Value::from(arguments.clone())));
            (dir.unwrap_or(Some(spec.cwd.clone())), input)
        }
        _ => (Some(spec.cwd.clone()), None),
    };
    let dir =
        dir.ok_or_else(|| WorkerError::from(io::Error::other("the caller has no worktree")))?;
    let steps = steps::of(tool, arguments, &spec.cwd).map_err(Denial::BadArguments)?;
    Ok(Task::Command { dir, steps, input })
}

pub(super) async fn workspace(
    tool: &WorkspaceTool,
    request: &Request,
    permit: &Permit<'_>,
    spec: &ProcessSpec,
    hidden: &Hidden,
    trace: Option<&Traceparent>,
) -> Result<Task, CallError> {
    let operation = match tool.kind {
        Kind::File(operation) | Kind::Git(operation) | Kind::Orchestrator(operation) => operation,
        Kind::Shell => return command(request, permit, spec).await,
    };
    let resolved = permit.resolved();
    let caller = &request.caller;
    let worktree = resolved.worktree(caller.worktree.as_deref()).map(Path::to_owned);
    let git = match worktree.clone() {
        // The operator's own git identity is not a remote caller's.
        _ if resolved.config.has_tenants || resolved.tenant().worktree.is_none() => {
            UserGit::named(&caller.subject, &email(caller))
        }
        Some(worktree) if matches!(tool.kind, Kind::Git(_)) => {
            resolved.lane().run(move || UserGit::of_this_user(&worktree)).await?
        }
        _ => UserGit::default(),
    };
    let auth_token = resolved.tenant().auth_token.as_ref().filter(|_| tool.needs_orchestrator());
    // A later start may find a config at the top of the worktree.
    let findable = worktree.as_ref().map(|worktree| worktree.join(FILE_NAME));
    let secrets = resolved.secrets().and(&hidden.secrets);
    let context = Context {
        version: resolved.config.version,
        timeout: permit.timeout(),
        worktree,
        protected: resolved.config.path.iter().cloned().chain(findable).collect(),
        hide: resolved.role.isolated().map(|own| own.limits.hide.clone()).unwrap_or_default(),
        also_hidden: hidden.aliases.iter().map(Into::into).collect(),
        max_output: resolved.role.max_output,
        margin: if secrets.is_empty() { 0 } else { secrets.margin() },
        is_masked: !secrets.redacted().is_empty(),
        role: caller.tenant_role.role.to_string(),
        task_id: caller.task_id.clone(),
        session_id: caller.session_id.clone(),
        server_url: resolved.tenant().server_url.clone(),
        auth_token: auth_token.map(|token| token.expose_secret().to_owned()),
        traceparent: trace.map(|parent| parent.as_str().to_owned()),
        git,
    };
    Ok(Task::Workspace { operation, context: context.into() })
}

fn email(caller: &Caller) -> String {
    let Caller { subject, tenant_role, .. } = caller;
    if subject.contains('@') {
        subject.clone()
    } else {
        format!("{subject}@{}.invalid", tenant_role.tenant)
    }
}
