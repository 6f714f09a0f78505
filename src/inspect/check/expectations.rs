//! A role's `expect`, asked of the same filter that serving asks.

use std::collections::BTreeSet;

use super::finding::Finding;
use super::scanned::Scanned;
use crate::config::Pattern;
use crate::inspect::access::{dormant, lets_through};
use crate::model::Offer;
use crate::model::names::suggest;
use crate::policy;

pub(super) fn check(scanned: &Scanned) -> Vec<Finding> {
    let (config, expect) = (&scanned.resolved.config, &scanned.resolved.role.expect);
    let allowed = expect.allow.iter().map(|pattern| (pattern, lacking(scanned, pattern.get_ref())));
    let denied = expect.deny.iter().map(|pattern| (pattern, having(scanned, pattern.get_ref())));
    let failures = allowed.chain(denied).flat_map(|(pattern, messages)| {
        let finding = |text| Finding::error("expect", text).in_config(config, Some(pattern.span()));
        messages.into_iter().map(finding).collect::<Vec<_>>()
    });
    failures.collect()
}

/// The pattern must match a tool, and the role must have every one that it matches.
fn lacking(scanned: &Scanned, pattern: &Pattern) -> Vec<String> {
    let matching: Vec<&str> = scanned.offered().filter(|name| pattern.matches(name)).collect();
    if matching.is_empty() {
        let text = pattern.as_str();
        return vec![format!(
            "`expect.allow` has `{text}`, but no source of the role offers such a tool; {}",
            suggest(text, scanned.offered().collect::<BTreeSet<_>>())
        )];
    }
    let describe = |name: &str| {
        let denial = match dormant(&scanned.resolved, &scanned.snapshot).find(|it| it.name == name)
        {
            Some(spec) => lets_through(&scanned.caller, &scanned.resolved.role, spec).err()?,
            None => policy::visible(&scanned.caller, &scanned.snapshot, Offer::Tool, name).err()?,
        };
        let why = match denial.span().and_then(|span| scanned.resolved.config.line(&span)) {
            Some(line) => format!("{denial} (line {line}); change that, or `expect`"),
            None => "it is withheld or unavailable; see what else is reported of it".to_owned(),
        };
        Some(format!("the role is expected to have `{name}`, but {why}"))
    };
    matching.into_iter().filter_map(describe).collect()
}

fn having(scanned: &Scanned, pattern: &Pattern) -> Vec<String> {
    let describe = |name| {
        format!(
            "the role has `{name}`, and is expected not to; add it to `deny`, or change `expect`"
        )
    };
    let dormant = dormant(&scanned.resolved, &scanned.snapshot)
        .filter(|spec| lets_through(&scanned.caller, &scanned.resolved.role, spec).is_ok())
        .map(|spec| spec.name);
    scanned
        .served()
        .map(|tool| tool.name())
        .chain(dormant)
        .filter(|name| pattern.matches(name))
        .map(describe)
        .collect()
}
