//! The built-in file, git and orchestrator tools. Each call runs in a process of its own.

mod answer;
mod git;
mod orchestrator;
mod read;
mod search;
mod specs;
mod worktree;
mod write;

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::git::UserGit;
pub(crate) use self::specs::{Spec, TOOLS};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    Git,
    Orchestrator,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    ReadOnly,
    Additive,
    Destructive,
}

/// What a call knows of its caller. It holds a secret, so it has no `Debug`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Context {
    pub(crate) worktree: Option<PathBuf>,
    /// The gateway's config, which the writing tools refuse.
    pub(crate) protected: Vec<PathBuf>,
    pub(crate) max_output: usize,
    pub(crate) role: String,
    pub(crate) task_id: Option<String>,
    pub(crate) session_id: Option<String>,
    pub(crate) server_url: Option<String>,
    pub(crate) auth_token: Option<String>,
    pub(crate) traceparent: Option<String>,
    pub(crate) git: UserGit,
}

/// `Err` is a tool error, worded for the model that made the call.
type Outcome<T = String> = Result<T, String>;

/// Runs one tool to its end, in this process.
pub(crate) fn run(name: &str, arguments: Value, context: &Context) -> Result<String, String> {
    let spec = TOOLS.iter().find(|spec| spec.name == name);
    spec.ok_or_else(|| format!("there is no workspace tool named {name}"))?.run(arguments, context)
}

fn parse<Arguments: DeserializeOwned>(arguments: Value) -> Outcome<Arguments> {
    serde_json::from_value(arguments).map_err(|error| format!("bad arguments: {error}"))
}
