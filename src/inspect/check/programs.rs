//! Commands and programs that the role could not start.

use std::path::Path;

use super::finding::{Finding, from_here};
use super::scanned::Scanned;
use crate::agentsmd::Step;
use crate::backends::Action;
use crate::sandbox::{Personal, ProcessSpec};
use crate::sys::paths::real_path;

pub(super) fn check(scanned: &Scanned) -> Vec<Finding> {
    let (resolved, mut found) = (&scanned.resolved, Vec::new());
    for tool in scanned.served() {
        let spec = || resolved.spec(&Personal::default(), tool.purpose(resolved));
        match &tool.action {
            Action::Command { file, steps, .. } => {
                let Some(dir) = file.run_dir(resolved.worktree(None)) else { continue };
                let check = |step: &Step| {
                    check_start(tool.name(), &step.argv[0], &dir.join(&step.cwd), &spec())
                };
                found.extend(steps.iter().filter_map(check).map(|finding| finding.in_tool(tool)));
            }
            Action::Program(program) => {
                let spec = spec();
                let cwd = program.cwd.as_ref().and_then(|cwd| cwd.within(Some(&spec.cwd)));
                let name = program.program.to_string_lossy();
                let finding =
                    check_start(tool.name(), &name, cwd.as_ref().unwrap_or(&spec.cwd), &spec);
                let span = resolved
                    .role
                    .programs
                    .iter()
                    .find(|it| it.get_ref() == program)
                    .map(|it| it.span());
                found.extend(finding.map(|finding| finding.in_config(&resolved.config, span)));
            }
            _ => {}
        }
    }
    found
}

/// A build may yet make a folder or a script, so a missing one is only a warning.
fn check_start(tool: &str, name: &str, cwd: &Path, spec: &ProcessSpec) -> Option<Finding> {
    let warning = |what: String| Some(Finding::warning("program", format!("`{tool}` runs {what}")));
    if !cwd.is_dir() && !spec.dirs.iter().any(|made| made == cwd) {
        return warning(format!(
            "in {}, which is no folder; correct the command",
            from_here(cwd).display()
        ));
    }
    let Ok(program) = which::which_in(name, spec.env.get("PATH"), cwd) else {
        if name.contains('/') {
            return warning(format!(
                "`{name}`, which is missing or not executable; correct the path, or chmod +x it"
            ));
        }
        let message = format!(
            "`{tool}` runs `{name}`, which is not on the role's PATH; install it, add its folder \
             to the role's `path`, or `deny` the tool"
        );
        return Some(Finding::error("program", message));
    };
    let real = real_path(&program);
    if spec.confinement.files.as_ref()?.can_read(&real) {
        return None;
    }
    warning(format!(
        "`{name}`, which is {}, where the role cannot read; add that folder to its `path`",
        real.display()
    ))
}
