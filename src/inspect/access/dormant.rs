//! Orchestrator tools that a role has, although this machine does not serve them.

use crate::catalog::Snapshot;
use crate::config::{Config, Role};
use crate::identity::Caller;
use crate::model::{Offer, WorkspaceTool};
use crate::policy::{self, Denial};
use crate::sandbox::ResolvedRole;

/// Whether SA_SERVER_URL, rather than the config, decides that the tool is served.
pub(super) fn needs_orchestrator(config: &Config, spec: &WorkspaceTool) -> bool {
    spec.needs_orchestrator() && !config.has_tenants
}

/// The role's tools that only the lack of SA_SERVER_URL keeps out of `snapshot`, unfiltered.
/// A machine that reviews the config seldom has an orchestrator, and must not miss these.
pub(crate) fn dormant<'a>(
    resolved: &'a ResolvedRole,
    snapshot: &'a Snapshot,
) -> impl Iterator<Item = &'static WorkspaceTool> {
    let specs =
        resolved.role.workspace.iter().filter(|spec| needs_orchestrator(&resolved.config, spec));
    specs.copied().filter(|spec| snapshot.tool(spec.name).is_none())
}

/// Whether the caller would see it, if it were served.
pub(crate) fn lets_through(
    caller: &Caller,
    role: &Role,
    spec: &WorkspaceTool,
) -> Result<(), Denial> {
    policy::lets_through(caller, role, Offer::Tool, spec.name)?;
    policy::lets_effect_through(role, Some(spec.effect))
}
