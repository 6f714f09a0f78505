//! What must be on this machine before a role can be served.

use std::collections::HashSet;

use super::finding::Finding;
use super::report::Report;
use super::written::{Written, descend};
use crate::config::Config;
use crate::executor::Executor;
use crate::gateway::audit::Trail;
use crate::sandbox::ResolvedRole;

/// Says whether all of the role's folders have their Python.
pub(super) async fn check_interpreters(
    resolved: &ResolvedRole,
    executor: &Executor,
    written: &Written<'_>,
    report: &mut Report,
) -> bool {
    let pythons: HashSet<_> = resolved.role.folders.iter().map(|folder| &folder.python).collect();
    let mut has_all = true;
    for python in pythons {
        let Err(error) = executor.check(python).await else { continue };
        let folders = written
            .of_role(&resolved.tenant_role, "folders")
            .and_then(|it| it.get_ref().as_array());
        let of_folders = folders.into_iter().flat_map(|listed| listed.iter());
        let of_folders = of_folders.filter_map(|it| descend(it.get_ref(), &["python"]));
        // There is none when a flag or a variable named it.
        let named_at = of_folders.chain(written.top_level(&["python"])).find(|value| {
            let name =
                value.get_ref().as_str().map(|text| text.trim_start_matches(['.', '~', '/']));
            name.is_some_and(|name| python.program.to_string_lossy().ends_with(name))
        });
        let finding = Finding::error("interpreter", error.to_string());
        report.add_for(resolved, finding.in_config(&resolved.config, named_at.map(|it| it.span())));
        has_all = false;
    }
    has_all
}

pub(super) fn check_audit_log(config: &Config, report: &mut Report) {
    if let Some(audit) = &config.audit
        && let Err(error) = Trail::check(&audit.path)
    {
        let message = format!(
            "cannot write the audit log {}: {error}; create its folder, or correct `path` under [audit]",
            audit.path.display()
        );
        report.add(Finding::error("audit", message).in_config(config, None));
    }
}
