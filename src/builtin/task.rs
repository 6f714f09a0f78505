//! What the gateway sends to the process that runs a built-in tool.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::agentsmd;
use crate::workspace::Context;

#[derive(Serialize, Deserialize)]
pub(super) enum Task {
    Command { dir: PathBuf, steps: Vec<Step> },
    Workspace { tool: String, context: Box<Context> },
    Chat { url: String },
}

/// A copy of the public type, which keeps serde out of the public API.
#[derive(Serialize, Deserialize)]
pub(super) struct Step {
    pub(super) argv: Vec<String>,
    pub(super) cwd: String,
    pub(super) env: Vec<(String, String)>,
}

impl From<agentsmd::Step> for Step {
    fn from(agentsmd::Step { argv, cwd, env }: agentsmd::Step) -> Self {
        Self { argv, cwd, env }
    }
}
