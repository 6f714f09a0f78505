//! What the gateway sends to the process that runs a built-in tool.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::steps::Step;
use super::workspace::Context;
use crate::executor::{Stay, Work, WorkerError};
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
        let stay = self.stay();
        Ok(Work::Native { task: serde_json::to_value(self).map_err(io::Error::from)?, stay })
    }

    fn stay(&self) -> Stay {
        use Operation::*;

        let Self::Workspace { operation, .. } = self else { return Stay::Never };
        match operation {
            ReadFile | WriteFile | EditFile | ApplyEdits | DeleteFile | MoveFile | ListFiles
            | FindFiles | SearchFiles => Stay::Always,
            GitStatus | GitDiff | GitLog | GitShow | GitBlame => Stay::OnceSwept,
            // Hooks and filters run in the first two.
            GitCommit | GitRestore | RunTests | PostReviewComment | StageBranch | CreateProdPr
            | CheckPipeline | AskUser => Stay::Never,
        }
    }
}
