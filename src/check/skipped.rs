//! What looks like a tool and is not served: broken files, skipped commands, clashing names.

use super::Scanned;
use super::report::{Finding, Severity};
use super::written::Written;
use crate::policy;
use crate::sources::{Diagnostic, folder};
use crate::workspace::Kind;

pub(super) fn check(seat: &Scanned, written: &Written<'_>) -> Vec<Finding> {
    let skipped =
        seat.snapshot.diagnostics.iter().map(|diagnostic| {
            classify(seat, diagnostic).at(Some(&diagnostic.path), diagnostic.line)
        });
    skipped.chain(unused_sources(seat, written)).collect()
}

/// The name and the reason, for a tool that loaded and was then kept out of the snapshot.
pub(super) fn withheld_tool(diagnostic: &Diagnostic) -> Option<(&str, &str)> {
    diagnostic.reason.strip_prefix('`')?.split_once("`: ")
}

fn classify(seat: &Scanned, diagnostic: &Diagnostic) -> Finding {
    let Diagnostic { path, reason, .. } = diagnostic;
    let (role, worktree) = (&seat.terms.role, seat.terms.worktree(None));
    if let Some((name, why)) = withheld_tool(diagnostic) {
        if why.starts_with("its name is taken") {
            return Finding::warning("name-clash", reason);
        }
        let is_listed = |tools: &[_]| policy::first_match(tools, name).is_some();
        let is_wanted =
            !is_listed(&role.deny) && role.tools.iter().all(|it| is_listed(it.get_ref()));
        let severity = if is_wanted { Severity::Error } else { Severity::Note };
        let kind = if why.contains("rappmcp.lock") { "lock" } else { "schema" };
        return Finding::new(severity, kind, format!("`{name}` is withheld: {why}"));
    }
    if seat.terms.config.path.as_ref() == Some(path) {
        return Finding::error("server", reason);
    }
    if role.commands.iter().any(|file| file.place.within(worktree).as_ref() == Some(path)) {
        return in_commands_file(diagnostic);
    }
    if seat.terms.config.lock.is_some() && reason.contains("rappmcp.lock") {
        return Finding::error("lock", reason);
    }
    let fix = if reason.starts_with("needs the package") {
        "; install it there, or name another `python`"
    } else if reason.contains("; ") {
        ""
    } else {
        "; correct the file, or move it out of the folder"
    };
    Finding::error("skipped", format!("{reason}{fix}"))
}

/// Most files document some commands that are not meant to be tools, so those fail no check.
fn in_commands_file(Diagnostic { path, line, reason }: &Diagnostic) -> Finding {
    if line.is_none() {
        // Only a tenant's or a worktree's own file gets this far without being there.
        let severity = if path.exists() { Severity::Error } else { Severity::Warning };
        let fix = "document a command in it, or take it out of `commands`";
        return Finding::new(severity, "skipped", format!("{reason}; {fix}"));
    }
    let fix = match reason.split(':').next().unwrap_or_default() {
        "forbidden" => "the file says not to run it",
        "placeholder" | "incomplete" => "to serve it, write it out in full",
        "unknown_program" => "to serve it, add its program to `launchers`",
        "outside_root" => "to serve it, keep it within this file's folder",
        "long_running" => "to serve it, document a form that exits by itself",
        "strict" => "to serve it, turn `strict` off",
        "excluded" => "to serve it, take it out of `exclude`",
        "needs_shell" | "risky" | "too_long" => "to serve it, put it in a script and document that",
        _ => return Finding::error("skipped", format!("{reason}; shorten the `prefix`")),
    };
    Finding::note("skipped-command", format!("{reason}; {fix}"))
}

/// Sources that give nothing here, and say nothing about it.
fn unused_sources(seat: &Scanned, written: &Written<'_>) -> Vec<Finding> {
    let terms = &seat.terms;
    let at =
        |key, finding: Finding| finding.in_config(&terms.config, written.span(&terms.seat, key));
    let mut found = Vec::new();
    for path in terms.role.folders.iter().filter(|it| !it.recursive).map(|folder| &folder.path) {
        let has_agents = |recursive| !folder::list(path, recursive).files.is_empty();
        if !has_agents(false) && has_agents(true) {
            let message = format!(
                "{} has agents only in subfolders; set `recursive = true` for it",
                path.display()
            );
            found.push(at("folders", Finding::warning("skipped", message)));
        }
    }
    if terms.role.commands.iter().any(|file| file.place.within(terms.worktree(None)).is_none()) {
        let message = "the commands in {worktree} are not checked, since there is no worktree; \
                       set SA_WORKTREE, or the tenant's `worktrees`";
        found.push(at("commands", Finding::note("unchecked", message)));
    }
    if terms.tenant().server_url.is_none()
        && terms.role.workspace.iter().any(|spec| spec.kind == Kind::Orchestrator)
    {
        let message = "the orchestrator tools are not served or checked, since there is no \
                       orchestrator; set SA_SERVER_URL, or the tenant's `server_url`";
        found.push(Finding::note("unchecked", message).in_config(&terms.config, None));
    }
    found
}
