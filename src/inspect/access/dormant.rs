//! Orchestrator tools that a role has, although this machine does not serve them.

use crate::catalog::Snapshot;
use crate::config::Config;
use crate::model::WorkspaceTool;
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
) -> impl Iterator<Item = &'a str> {
    let specs =
        resolved.role.workspace.iter().filter(|spec| needs_orchestrator(&resolved.config, spec));
    specs.map(|spec| -> &str { spec.name }).filter(|name| snapshot.tool(name).is_none())
}
