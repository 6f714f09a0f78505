//! Sets the arguments that come from the caller's identity, not from the caller.

use secrecy::ExposeSecret;
use serde_json::{Map, Value};

use super::Denial;
use crate::backends::Tool;
use crate::config::Fact;
use crate::identity::Caller;
use crate::sandbox::ResolvedRole;

/// An optional argument whose fact is unknown is left to the tool's own default.
pub(super) fn bound_arguments(
    caller: &Caller,
    resolved: &ResolvedRole,
    tool: &Tool,
) -> Result<Map<String, Value>, Denial> {
    let mut bound = Map::new();
    for parameter in &tool.hidden_parameters {
        match resolved.role.bind[&parameter.name].value(|fact| know(fact, caller, resolved)) {
            Ok(value) => drop(bound.insert(parameter.name.clone(), value)),
            Err(fact) if parameter.required => {
                return Err(Denial::Unbound { argument: parameter.name.clone(), fact });
            }
            Err(_) => {}
        }
    }
    Ok(bound)
}

fn know(fact: Fact, caller: &Caller, resolved: &ResolvedRole) -> Option<String> {
    let tenant = resolved.tenant();
    Some(match fact {
        Fact::Worktree => resolved.worktree(caller.worktree.as_deref())?.display().to_string(),
        Fact::ProjectRoot => resolved.config.project_root.display().to_string(),
        Fact::ServerUrl => tenant.server_url.clone()?,
        Fact::AuthToken => tenant.auth_token.as_ref()?.expose_secret().to_owned(),
        Fact::TaskId => caller.task_id.clone()?,
        Fact::SessionId => caller.session_id.clone()?,
        Fact::Role => caller.tenant_role.role.to_string(),
        Fact::Tenant => caller.tenant_role.tenant.to_string(),
        Fact::Subject => caller.subject.clone(),
    })
}
