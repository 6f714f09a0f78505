//! Finds grants that would undo the sandbox. Landlock cannot take a subfolder back out of one.

use std::path::{Path, PathBuf};

use super::Terms;
use crate::config::{Environment, Sandbox, trust};
use crate::executor::{Files, os};
use crate::files::resolved;

#[derive(Default)]
pub(crate) struct Findings {
    /// Reasons not to serve the seat.
    pub(crate) refusals: Vec<String>,
    pub(crate) warnings: Vec<String>,
    /// The limits that this machine does not enforce.
    pub(crate) gaps: Vec<String>,
}

impl Findings {
    pub(crate) fn log(&self) {
        self.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        self.gaps.iter().for_each(|gap| tracing::warn!("not enforced: {gap}"));
    }
}

pub(crate) fn examine(terms: &Terms) -> Findings {
    let (role, confinement) = (&terms.seat.role, &terms.usual_envelope.confinement);
    let mut findings = Findings { gaps: os::gaps(confinement), ..Findings::default() };
    match terms.config.sandbox {
        Sandbox::Required => findings.refusals.extend(findings.gaps.iter().map(|gap| {
            format!("`sandbox` is \"required\", but for the role {role} this machine cannot enforce {gap}. Use a newer Linux, or set `sandbox = \"best-effort\"`")
        })),
        Sandbox::Off => findings.gaps.push("any limit on files, network or memory: `sandbox` is \"off\"".to_owned()),
        Sandbox::BestEffort => {}
    }
    if let Some(files) = &confinement.files {
        let exposed = exposures(terms, files);
        findings.warnings.extend(exposed.into_iter().map(|what| format!("the role {role} {what}")));
    }
    findings
}

/// Whether a confined call could change the config, and so its own rights.
pub(super) fn can_write_config(terms: &Terms) -> bool {
    let files = terms.usual_envelope.confinement.files.as_ref();
    files.zip(terms.config.path.as_ref()).is_some_and(|(files, config)| can_replace(files, config))
}

fn exposures(terms: &Terms, files: &Files) -> Vec<String> {
    let mut exposed = Vec::new();
    let mut writable = |path: &Path, what: &str, consequence: &str| {
        if can_replace(files, path) {
            exposed.push(format!("can write {what} {}; {consequence}", path.display()));
        }
    };
    if let Some(config) = &terms.config.path {
        writable(
            config,
            "the config",
            "it is not reloaded while this role is served. Keep it outside the role's grants",
        );
    }
    writable(&trust::store(), "the record of trusted configs", "narrow its `write`");
    let roles = || terms.tenant().roles.iter();
    for folder in roles().flat_map(|(_, role)| &role.folders) {
        let consequence = "that code runs with the rights of every role that serves it";
        writable(&folder.path, "the served folder", consequence);
        if folder.python.program.is_absolute() {
            writable(
                &folder.python.program,
                "the interpreter",
                "the gateway starts it once, unconfined",
            );
        }
    }
    let Environment::Own(ours) = &terms.role.environment else { return exposed };
    for (name, other) in roles() {
        let Environment::Own(theirs) = &other.environment else { continue };
        let mut readable = |path: &PathBuf, what: &str| {
            if files.can_read(&resolved(path)) {
                exposed.push(format!("can read {what} of the role {name}, {}; move it outside the worktree and `read`", path.display()));
            }
        };
        theirs
            .env_file
            .iter()
            .filter(|_| theirs.env_file != ours.env_file)
            .for_each(|file| readable(file, "the env file"));
        if theirs.state_dir != ours.state_dir {
            readable(&theirs.state_dir, "the state");
        }
    }
    exposed.sort();
    exposed.dedup();
    exposed
}

/// By writing the file itself, or by repointing a link on the way to it.
fn can_replace(files: &Files, path: &Path) -> bool {
    path.ancestors().any(|step| files.can_write(&resolved(step)))
}
