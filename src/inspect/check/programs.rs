//! Documented commands whose program the role could not start.

use std::path::Path;

use super::finding::Finding;
use super::scanned::Scanned;
use crate::agentsmd::Step;
use crate::backends::Action;
use crate::sandbox::ProcessSpec;
use crate::sys::paths::real_path;

pub(super) fn check(scanned: &Scanned) -> Vec<Finding> {
    let mut found = Vec::new();
    for tool in scanned.served() {
        let Action::Command { file, steps, .. } = &tool.action else { continue };
        let Some(dir) = file.run_dir(scanned.resolved.worktree(None)) else { continue };
        let spec = &scanned.resolved.usual_spec;
        let findings = steps.iter().filter_map(|step| check_step(tool.name(), step, &dir, spec));
        found.extend(findings.map(|finding| finding.in_tool(tool)));
    }
    found
}

/// A build may yet make a folder or a script, so a missing one is only a warning.
fn check_step(tool: &str, step: &Step, dir: &Path, spec: &ProcessSpec) -> Option<Finding> {
    let (name, cwd) = (step.argv.first()?, dir.join(&step.cwd));
    let warning = |what: String| Some(Finding::warning("program", format!("`{tool}` runs {what}")));
    if !cwd.is_dir() {
        return warning(format!("in {}, which is no folder; correct the command", step.cwd));
    }
    let Ok(program) = which::which_in(name, spec.env.get("PATH"), &cwd) else {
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
