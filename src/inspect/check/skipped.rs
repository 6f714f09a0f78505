//! What looks like a tool and is not served: broken files, skipped commands, clashing names.

use super::finding::{Finding, Severity};
use super::scanned::Scanned;
use crate::agentsmd::Reason;
use crate::backends::python::folder::has_agents_only_in_subfolders;
use crate::backends::{Cause, Diagnostic};
use crate::config::{Config, Role};
use crate::model::names::ToolName;
use crate::policy;
use crate::sandbox::ResolvedRole;

pub(super) fn check(scanned: &Scanned) -> Vec<Finding> {
    let ResolvedRole { config, role, .. } = &scanned.resolved;
    let skipped = scanned.snapshot.diagnostics.iter().map(|diagnostic| {
        let Diagnostic { path, line, .. } = diagnostic;
        // What is said of a server points at its table.
        let mut servers = role.servers.iter().map(|server| server.span());
        match servers.find(|it| config.path.as_ref() == Some(path) && config.line(it) == *line) {
            Some(span) => finding(config, role, diagnostic).in_config(config, Some(span)),
            None => finding(config, role, diagnostic).at(Some(path), *line),
        }
    });
    skipped.chain(unused_sources(scanned)).collect()
}

fn finding(
    config: &Config,
    role: &Role,
    Diagnostic { cause, path, tool, reason, .. }: &Diagnostic,
) -> Finding {
    let with_fix = |fix: &str| format!("{reason}; {fix}");
    let unserved = |kind| match tool {
        Some(name) => {
            let severity =
                if wants(role, name.as_str()) { Severity::Error } else { Severity::Note };
            Finding::new(severity, kind, format!("`{name}` is withheld: {reason}"))
        }
        None => Finding::error(kind, reason),
    };
    match cause {
        Cause::Lock => unserved("lock"),
        Cause::Schema => unserved("schema"),
        Cause::Server => unserved("server"),
        Cause::Unrelayed => Finding::note("server", reason),
        Cause::NameTaken => {
            let name = tool.as_ref().map_or("", ToolName::as_str);
            Finding::warning("name-clash", format!("`{name}`: {reason}"))
        }
        // What follows a semicolon is advice already.
        Cause::BadFile if reason.contains("; ") => Finding::error("skipped", reason),
        Cause::BadFile => {
            Finding::error("skipped", with_fix("correct the file, or move it out of the folder"))
        }
        Cause::MissingPackage => Finding::error("skipped", reason),
        Cause::NoCommands => {
            // Only a tenant's or a worktree's own file gets this far without being there.
            let severity = if path.exists() { Severity::Error } else { Severity::Warning };
            let fix = "document a command in it, or take it out of `commands`";
            Finding::new(severity, "skipped", with_fix(fix))
        }
        Cause::NoTable => Finding::new(Severity::of_new_warning(config), "skipped", reason),
        Cause::TooLarge => Finding::error("skipped", with_fix("serve a shorter file")),
        Cause::LongCommandName => Finding::error("skipped", with_fix("shorten the `prefix`")),
        // Most files document some commands that are not meant to be tools.
        Cause::SkippedCommand(why) => Finding::note("skipped-command", with_fix(advice(*why))),
    }
}

fn wants(role: &Role, tool: &str) -> bool {
    let is_listed = |patterns: &[_]| policy::first_match(patterns, tool).is_some();
    !is_listed(&role.deny) && role.tools.iter().all(|it| is_listed(it.get_ref()))
}

fn advice(reason: Reason) -> &'static str {
    match reason {
        Reason::Forbidden => "the file says not to run it",
        Reason::Placeholder => "to serve it, write it out in full, or set `arguments = true`",
        Reason::Incomplete => "to serve it, write it out in full",
        Reason::UnknownProgram => "to serve it, add its program to `launchers`",
        Reason::OutsideRoot => "to serve it, keep it within this file's folder",
        Reason::LongRunning => "to serve it, document a form that exits by itself",
        Reason::Mentioned => "to serve it, tell the reader to run it, or add it to `include`",
        Reason::Strict => "to serve it, turn `strict` off",
        Reason::Excluded => "to serve it, take it out of `exclude`",
        Reason::NeedsShell | Reason::Risky | Reason::TooLong => {
            "to serve it, put it in a script and document that"
        }
    }
}

/// Sources that give nothing here, and say nothing about it.
fn unused_sources(scanned: &Scanned) -> Vec<Finding> {
    let resolved = &scanned.resolved;
    let spans = &resolved.role.spans;
    let at = |span, finding: Finding| finding.in_config(&resolved.config, Some(span));
    let mut found = Vec::new();
    for folder in resolved.role.folders.iter().filter(|it| has_agents_only_in_subfolders(it)) {
        let message = format!(
            "{} has agents only in subfolders; set `recursive = true` for it",
            folder.path.display()
        );
        found.push(at(spans.of_folder(&folder.path), Finding::warning("skipped", message)));
    }
    let mut places = resolved.role.commands.iter().map(|file| &file.place);
    if let Some(place) = places.find(|place| place.within(resolved.worktree(None)).is_none()) {
        let message = "the commands in {worktree} are not checked, since there is no worktree; \
                       set SA_WORKTREE, or the tenant's `worktrees`";
        found.push(at(spans.of_commands(place), Finding::note("unchecked", message)));
    }
    if resolved.tenant().server_url.is_none()
        && resolved.role.workspace.iter().any(|spec| spec.needs_orchestrator())
    {
        let message = "the orchestrator tools are not served or checked, since there is no \
                       orchestrator; set SA_SERVER_URL, or the tenant's `server_url`";
        found.push(Finding::note("unchecked", message).in_config(&resolved.config, None));
    }
    found
}
