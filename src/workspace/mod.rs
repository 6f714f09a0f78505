//! The built-in file, git and orchestrator tools. Each call runs in a process of its own.

mod answer;
mod call;
mod git;
mod orchestrator;
mod read;
mod search;
mod specs;
mod user_git;
mod worktree;
mod write;

use serde_json::Value;

pub(crate) use self::call::Context;
pub(crate) use self::specs::{Effect, Kind, Spec, TOOLS};
pub(crate) use self::user_git::UserGit;

/// Runs one tool to its end, in this process.
pub(crate) fn run(name: &str, arguments: Value, context: &Context) -> Result<String, String> {
    let spec = TOOLS.iter().find(|spec| spec.name == name);
    spec.ok_or_else(|| format!("there is no workspace tool named {name}"))?.run(arguments, context)
}
