//! Variables that an agent declares in `requires_env`, and that its calls would not get.

use super::finding::Finding;
use super::scanned::Scanned;
use crate::model::call_variables;

/// It comes from the caller, not from the role.
fn is_set_for_each_call(name: &str) -> bool {
    call_variables::ALL.contains(&name) || name == "SA_WORKTREE"
}

pub(super) fn check(scanned: &Scanned) -> Vec<Finding> {
    let resolved = &scanned.resolved;
    let own = resolved.role.isolated();
    let pass_env = own.map(|own| own.pass_env.as_slice()).unwrap_or_default();
    let is_missing = |name: &&String| {
        resolved.usual_spec.env.get(name).is_none()
            && !is_set_for_each_call(name)
            // A value from outside that is missing has a finding of its own.
            && !own.is_some_and(|own| own.outside.origins.contains_key(*name))
    };
    let describe = |name: &str| {
        let is_named = pass_env.iter().any(|pattern| pattern.matches(name));
        if is_named && resolved.config.has_tenants {
            let fix = "add it to the tenant's `env_file`";
            Finding::warning("variable", format!("it needs {name}, which the tenant lacks; {fix}"))
        } else if is_named && std::env::var_os(name).is_none() {
            // CI rarely holds the secrets of the machine that serves.
            let fix = "set it where the gateway runs";
            Finding::note("variable", format!("it needs {name}, which is not set here; {fix}"))
        } else {
            let fix = "name it in the role's `pass_env`, `env` or `env_file`";
            let message = format!("it needs {name}, which the role does not pass; {fix}");
            Finding::warning("variable", message)
        }
    };
    let of_each = scanned.served().flat_map(|tool| {
        tool.requires_env.iter().filter(is_missing).map(move |name| describe(name).in_tool(tool))
    });
    of_each.collect()
}
