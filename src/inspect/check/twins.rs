//! Newer built-in tools that do what a role guards only in an older one.

use super::finding::Finding;
use super::scanned::Scanned;
use crate::backends::Action;
use crate::config::{Role, Span};
use crate::policy::first_match;

pub(super) fn check(scanned: &Scanned) -> Vec<Finding> {
    let (config, role) = (&scanned.resolved.config, &scanned.resolved.role);
    let served = scanned.served().filter_map(|tool| match tool.action {
        Action::Workspace(spec) => Some(spec),
        _ => None,
    });
    let finding = |newer: &str, older: &&str| {
        let (guard, span) = guard_only_on(older, newer, role)?;
        let message = format!(
            "`{newer}` can do the work of `{older}`, and so gets round {guard} on that; guard it \
             likewise, or `deny` it"
        );
        Some(Finding::warning("twin", message).in_config(config, Some(span)))
    };
    served
        .filter_map(|spec| spec.twins.iter().find_map(|older| finding(spec.name, older)))
        .collect()
}

fn guard_only_on(older: &str, newer: &str, role: &Role) -> Option<(&'static str, Span)> {
    let is_approved = first_match(&role.approve, newer).is_some();
    let denial = first_match(&role.deny, older).map(|it| ("the `deny`", it.span()));
    let approval = first_match(&role.approve, older).filter(|_| !is_approved);
    let rule = role.rules_for(older).next().filter(|_| role.rules_for(newer).next().is_none());
    // A stock role's own `deny` has no line.
    (denial.filter(|(_, span)| !span.is_empty()))
        .or(approval.map(|it| ("the `approve`", it.span())))
        .or(rule.map(|it| ("the rule", it.tool.span())))
}
