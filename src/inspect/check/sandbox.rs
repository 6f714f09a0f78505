//! Grants that undo the sandbox, and limits that this machine would not enforce.

use std::collections::HashSet;
use std::sync::Arc;

use super::finding::{self, Finding};
use super::report::Report;
use crate::config::Config;
use crate::model::TenantRole;
use crate::sandbox::grant_audit::{self, Audience, Flaw, Severity};

/// Returns the roles that serving would refuse. Nothing may run in those.
pub(super) fn check(
    config: &Arc<Config>,
    tenant_roles: &[TenantRole],
    report: &mut Report,
) -> HashSet<TenantRole> {
    let findings = grant_audit::examine(config, tenant_roles.iter().cloned());
    for found in findings.iter() {
        let message = found.worded(config, Audience::Checker).to_string();
        let finding = match found.severity {
            Severity::Refusal => Finding::error("sandbox", message),
            _ if matches!(found.flaw, Flaw::Remark(_)) => {
                Finding::new(finding::Severity::of_new_warning(config), "sandbox", message)
            }
            // It fails closed, and is the machine's doing.
            _ if matches!(found.flaw, Flaw::NoBroker(_)) => Finding::note("sandbox", message),
            // A config that must have the limit says `sandbox = "required"`.
            Severity::Gap if config.is_strict() && matches!(found.flaw, Flaw::Unenforced(_)) => {
                Finding::note("sandbox", message)
            }
            Severity::Warning | Severity::Gap => Finding::warning("sandbox", message),
            Severity::Caveat => Finding::note("sandbox", message),
        };
        let finding = finding.in_config(config, Some(found.span.clone()));
        // A gap is the machine's, whichever roles meet it.
        match found.tenant_role.as_ref().filter(|_| found.severity != Severity::Gap) {
            Some(tenant_role) => report.add_for_role(config, tenant_role, finding),
            None => report.add(finding),
        }
    }
    findings.refusals().filter_map(|refusal| refusal.tenant_role.clone()).collect()
}
