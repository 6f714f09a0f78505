//! What must be on this machine before a role can be served.

use std::collections::HashSet;

use super::finding::Finding;
use super::report::Report;
use crate::config::Config;
use crate::executor::Executor;
use crate::gateway::audit::Trail;
use crate::sandbox::ResolvedRole;

/// Says whether all of the role's folders have their Python.
pub(super) async fn check_interpreters(
    resolved: &ResolvedRole,
    executor: &Executor,
    report: &mut Report,
) -> bool {
    let pythons: HashSet<_> = resolved.role.folders.iter().map(|folder| &folder.python).collect();
    let mut has_all = true;
    for python in pythons {
        let Err(error) = executor.check(python).await else { continue };
        let finding = Finding::error("interpreter", error.to_string());
        let span = resolved.role.spans.of_python(python);
        report.add_for(resolved, finding.in_config(&resolved.config, Some(span)));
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
        let span = config.spans.audit_path.clone();
        report.add(Finding::error("audit", message).in_config(config, Some(span)));
    }
}
