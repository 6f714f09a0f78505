//! The report of `run --explain`: what a command was refused, and the lines that would allow it.

mod files;
mod network;

use crate::gateway::Ran;
use crate::identity::Caller;
use crate::sandbox::ResolvedRole;
use crate::sandbox::advice::{Adviser, toolchains};
use crate::sys::text::printable;

/// A program that walks a closed tree is refused thousands of times.
const MAX_SHOWN: usize = 200;

/// What one kind of refusal adds to the report.
#[derive(Default)]
struct Part {
    refused: Vec<Refused>,
    lines: Vec<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Refused {
    /// Why no line allows it, if none does.
    remark: Option<String>,
    verb: &'static str,
    what: String,
}

pub(crate) fn explain(ran: &Ran, resolved: &ResolvedRole, caller: &Caller) -> String {
    let worktree = resolved.worktree(caller.worktree.as_deref());
    let adviser = Adviser::new(&resolved.config, worktree, &ran.hidden);
    let mut lacks =
        if ran.has_failed() { toolchains::lacking(&ran.observed, &ran.spec) } else { vec![] };
    lacks.retain(|lack| lack.read.iter().all(|path| adviser.may_offer(path)));
    let parts =
        [files::part(ran, resolved, worktree, &adviser, &lacks), network::part(ran, &lacks)];
    let (refused, lines): (Vec<_>, Vec<_>) =
        parts.into_iter().map(|it| (it.refused, it.lines)).unzip();
    let (mut refused, lines) = (Vec::from_iter(refused.into_iter().flatten()), lines.concat());
    refused.sort();
    refused.dedup();

    let role = &caller.tenant_role.role;
    let mut report = match refused.len() {
        0 => format!("rappmcp: the role {role} was refused nothing."),
        _ => format!("rappmcp: the role {role} was refused:"),
    };
    for Refused { remark, verb, what } in refused.iter().take(MAX_SHOWN) {
        let remark = remark.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
        report += &format!("\n  {verb:8}{}", printable(&format!("{what}{remark}")));
    }
    if refused.len() > MAX_SHOWN || ran.observed.is_cut {
        report += "\n  and more";
    }
    for lack in &lacks {
        report += &format!("\nIts own HOME lacks what yours has in {}.", lack.read[0].display());
    }
    if !lines.is_empty() {
        let table = match resolved.config.path {
            Some(_) => format!("in place of the same keys of [roles.{role}]:"),
            None => format!(
                "in a rappmcp.toml:\nversion = 2\n[roles.{role}]\nextends = \"stock:{role}\""
            ),
        };
        report += &format!("\nTo allow that, put these lines {table}\n{}", lines.join("\n"));
    } else if !refused.is_empty() {
        report += "\nThere is no line to suggest.";
    }
    report
}

fn line<T: Into<toml::Value>>(key: &str, value: T) -> String {
    format!("{key} = {}", value.into())
}
