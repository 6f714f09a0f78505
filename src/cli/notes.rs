//! What a command adds about the tools that were skipped or are slow, and the limits that do not hold.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::backends::python::folder::has_agents_only_in_subfolders;
use crate::catalog::Snapshot;
use crate::sandbox::ResolvedRole;
use crate::sandbox::grant_audit::{Findings, Severity};

pub(super) fn paragraphs(snapshot: &Snapshot, findings: &Findings) -> Vec<String> {
    let slow: BTreeSet<_> = snapshot.tools().iter().filter_map(|it| it.slowness.clone()).collect();
    let lists: [(_, Vec<String>); 5] = [
        ("Skipped", snapshot.diagnostics.iter().map(ToString::to_string).collect()),
        ("Slow", Vec::from_iter(slow)),
        ("Not enforced on this machine", Vec::from_iter(findings.lines(Severity::Gap))),
        ("Not enforced", Vec::from_iter(findings.lines(Severity::Caveat))),
        ("Warnings", Vec::from_iter(findings.lines(Severity::Warning))),
    ];
    let lists = lists.into_iter().filter(|(_, lines)| !lines.is_empty());
    let lists = lists.map(|(title, lines)| format!("{title}:\n  {}", lines.join("\n  ")));
    lists.chain(snapshot.resolved.iter().flat_map(recursion_hints)).collect()
}

fn recursion_hints(resolved: &ResolvedRole) -> impl Iterator<Item = String> {
    resolved.role.folders.iter().filter(|it| has_agents_only_in_subfolders(it)).map(|folder| {
        format!(
            "{} has agents only in subfolders; pass --recursive, or set `recursive = true` for it.",
            folder.path.display()
        )
    })
}

/// Each once, although several roles may have it.
pub(super) fn report_skipped(snapshots: &[Arc<Snapshot>]) {
    let skipped = snapshots.iter().flat_map(|it| &it.diagnostics).map(ToString::to_string);
    skipped.collect::<BTreeSet<_>>().iter().for_each(|line| eprintln!("skipped {line}"));
}
