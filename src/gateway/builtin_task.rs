//! The gateway's side of a call: what to run for a permit, and under which envelope.

use std::io;

use secrecy::ExposeSecret;

use crate::backends::Action;
use crate::backends::builtin::Task;
use crate::backends::builtin::workspace::{Context, UserGit};
use crate::config::FILE_NAME;
use crate::executor::Work;
use crate::identity::Caller;
use crate::model::{Kind, Spec};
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
            let dir = file.run_dir(permit.terms().worktree(caller.worktree.as_deref()));
            let dir = dir.ok_or_else(|| io::Error::other("the caller has no worktree"))?;
            Task::Command { dir, steps: steps.iter().cloned().map(Into::into).collect() }
        }
        Action::Workspace(spec) => workspace_task(spec, caller, permit, traceparent).await,
        Action::Chat { url } => Task::Chat { url: url.clone() },
    };
    Ok(Work::Native { task: serde_json::to_value(task)? })
}

async fn workspace_task(
    spec: &Spec,
    caller: &Caller,
    permit: &Permit<'_>,
    traceparent: Option<&str>,
) -> Task {
    let terms = permit.terms();
    let worktree = terms.worktree(caller.worktree.as_deref()).map(ToOwned::to_owned);
    let git = match worktree.clone() {
        // The operator's own git identity is not a remote caller's.
        _ if terms.config.has_tenants || terms.tenant().worktree.is_none() => {
            UserGit::named(&caller.subject, &email(caller))
        }
        Some(worktree) if spec.kind == Kind::Git => {
            tokio::task::spawn_blocking(move || UserGit::of_this_user(&worktree))
                .await
                .unwrap_or_default()
        }
        _ => UserGit::default(),
    };
    let auth_token = terms.tenant().auth_token.as_ref().filter(|_| spec.kind == Kind::Orchestrator);
    // A later start may find a config at the top of the worktree.
    let findable = worktree.as_ref().map(|worktree| worktree.join(FILE_NAME));
    let context = Context {
        worktree,
        protected: terms.config.path.iter().cloned().chain(findable).collect(),
        max_output: terms.role.max_output,
        role: caller.seat.role.to_string(),
        task_id: caller.task_id.clone(),
        session_id: caller.session_id.clone(),
        server_url: terms.tenant().server_url.clone(),
        auth_token: auth_token.map(|token| token.expose_secret().to_owned()),
        traceparent: traceparent.map(Into::into),
        git,
    };
    Task::Workspace { operation: spec.operation, context: context.into() }
}

fn email(caller: &Caller) -> String {
    let Caller { subject, seat, .. } = caller;
    if subject.contains('@') {
        subject.clone()
    } else {
        format!("{subject}@{}.invalid", seat.tenant)
    }
}
