//! `rappmcp run`: any command, in a role.

#![cfg(target_os = "linux")]

mod basics;
mod explain;
mod terminal;

use std::process::Command;

use crate::support::upstream::python_prefixes;
use crate::support::{Project, Run};

/// Its role `dev` has these settings, and can run the tests' interpreter.
fn project_with(settings: &str) -> Project {
    let project = Project::new();
    configure(&project, settings);
    project
}

fn configure(project: &Project, settings: &str) {
    let path = Vec::from_iter(python_prefixes().iter().map(|prefix| format!("{prefix}/bin")));
    let audit = "audit = { path = '../config/audit.jsonl', arguments = true }";
    project.config(&format!("{audit}\n[roles.dev]\npath = {path:?}\n{settings}"));
}

fn command(project: &Project, flags: &[&str], words: &[&str]) -> Command {
    let mut command = project.rappmcp(&["run", "--config", "rappmcp.toml", "--role", "dev"]);
    command.args(flags).arg("--").args(words);
    command
}

fn shell(project: &Project, script: &str) -> Run {
    Run::of(&mut command(project, &[], &["sh", "-c", script]))
}
