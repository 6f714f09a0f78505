//! Grants that undo the sandbox, and limits that this machine would not enforce.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::bail;

use super::finding::{Finding, Severity};
use super::report::Report;
use crate::config::{Config, Sandbox};
use crate::model::TenantRole;
use crate::sandbox::ResolvedRole;
use crate::sandbox::gaps;
use crate::sandbox::grant_audit::{self, Hazard};

/// Returns the roles that serving would refuse. Nothing may run in those.
pub(super) fn check(
    config: &Arc<Config>,
    tenant_roles: &[ResolvedRole],
    report: &mut Report,
) -> anyhow::Result<HashSet<TenantRole>> {
    let findings = grant_audit::examine(
        config,
        tenant_roles.iter().map(|resolved| resolved.tenant_role.clone()),
    );
    let mut refused = HashSet::new();
    for warning in &config.warnings {
        report.add(Finding::warning("sandbox", warning).in_config(config, None));
    }
    for Hazard { tenant_role, what, is_refused } in findings.hazards {
        let severity = if is_refused { Severity::Error } else { Severity::Warning };
        let finding = Finding::new(severity, "sandbox", format!("the role {what}"));
        report.add_for_role(config, &tenant_role, finding.in_config(config, None));
        refused.extend(is_refused.then_some(tenant_role));
    }

    let fix = match config.sandbox {
        Sandbox::Off => "remove that key to confine calls",
        _ => "serve on a newer Linux, or trust these roles' tools with that",
    };
    if config.sandbox == Sandbox::Required {
        for resolved in tenant_roles {
            for gap in gaps(&resolved.usual_spec.confinement) {
                let message = format!(
                    "`sandbox` is \"required\", but this machine cannot enforce {gap}; use a newer \
                     Linux, or set `sandbox = \"best-effort\"`"
                );
                report
                    .add_for(resolved, Finding::error("sandbox", message).in_config(config, None));
                refused.insert(resolved.tenant_role.clone());
            }
        }
    } else {
        for gap in &findings.gaps {
            let message = format!("this machine does not enforce {gap}; {fix}");
            report.add(Finding::warning("sandbox", message).in_config(config, None));
        }
    }

    // What may run is for `reach` to say, should it have a reason that is not told above.
    let rest = tenant_roles
        .iter()
        .map(|resolved| resolved.tenant_role.clone())
        .filter(|it| !refused.contains(it));
    if let Some(refusal) = grant_audit::examine(config, rest).refusal() {
        bail!(refusal);
    }
    Ok(refused)
}
