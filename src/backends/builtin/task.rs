//! What the gateway sends to the process that runs a built-in tool.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::steps::Step;
use super::workspace::Context;
use crate::executor::{Work, WorkerError};
use crate::model::Operation;

#[derive(Serialize, Deserialize)]
pub(crate) enum Task {
    Command { dir: PathBuf, steps: Vec<Step>, input: Option<String> },
    Workspace { operation: Operation, context: Box<Context> },
    Chat { url: String },
}

impl Task {
    /// Fails for a path that is not Unicode.
    pub(crate) fn into_work(self) -> Result<Work<'static>, WorkerError> {
        Ok(Work::Native { task: serde_json::to_value(self).map_err(io::Error::from)? })
    }
}
