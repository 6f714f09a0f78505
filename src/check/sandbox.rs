//! Grants that undo the sandbox, and limits that this machine would not enforce.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::bail;

use super::report::{Finding, Report, Severity};
use crate::catalog::{Terms, reach};
use crate::config::{Config, Sandbox, Seat};
use crate::executor::os;

/// Returns the seats that serving would refuse. Nothing may run in those.
pub(super) fn check(
    config: &Arc<Config>,
    seats: &[Terms],
    report: &mut Report,
) -> anyhow::Result<HashSet<Seat>> {
    let findings = reach::examine(config, seats.iter().map(|terms| terms.seat.clone()));
    let by_name: HashMap<_, _> = seats.iter().map(|it| (config.name_of(&it.seat), it)).collect();
    let mut refused = HashSet::new();
    // Those for a gap are told below, once for all the roles that have it.
    let refusals = findings.refusals.iter().filter(|text| !text.starts_with("`sandbox` is"));
    let refusals = refusals.map(|text| (Severity::Error, text));
    let warnings = findings.warnings.iter().map(|text| (Severity::Warning, text));
    for (severity, text) in refusals.chain(warnings) {
        let finding = |message| Finding::new(severity, "sandbox", message).in_config(config, None);
        let about_role = text.strip_prefix("the role ").and_then(|rest| rest.split_once(' '));
        match about_role.and_then(|(who, what)| Some((*by_name.get(who)?, what))) {
            Some((terms, what)) => {
                report.add_for(terms, finding(format!("the role {what}")));
                refused.extend((severity == Severity::Error).then(|| terms.seat.clone()));
            }
            None => report.add(finding(text.clone())),
        }
    }

    let fix = match config.sandbox {
        Sandbox::Off => "remove that key to confine calls",
        _ => "serve on a newer Linux, or trust these roles' tools with that",
    };
    if config.sandbox == Sandbox::Required {
        for terms in seats {
            for gap in os::gaps(&terms.usual_envelope.confinement) {
                let message = format!(
                    "`sandbox` is \"required\", but this machine cannot enforce {gap}; use a newer \
                     Linux, or set `sandbox = \"best-effort\"`"
                );
                report.add_for(terms, Finding::error("sandbox", message).in_config(config, None));
                refused.insert(terms.seat.clone());
            }
        }
    } else {
        for gap in &findings.gaps {
            let message = format!("this machine does not enforce {gap}; {fix}");
            report.add(Finding::warning("sandbox", message).in_config(config, None));
        }
    }

    // What may run is for `reach` to say, however its words were sorted above.
    let rest = seats.iter().map(|terms| terms.seat.clone()).filter(|it| !refused.contains(it));
    if let Some(refusal) = reach::examine(config, rest).refusal() {
        bail!(refusal);
    }
    Ok(refused)
}
