//! The built-in file, git and orchestrator tools. Each call runs in a process of its own.

mod answer;
mod call;
mod git;
mod orchestrator;
mod read;
mod search;
mod user_git;
mod worktree;
mod write;

use serde_json::Value;

pub(crate) use self::call::Context;
use self::call::Outcome;
pub(crate) use self::user_git::{UserGit, ask_git};
use crate::model::Operation;

/// Runs one tool to its end, in this process.
pub(crate) fn run(operation: Operation, arguments: Value, context: &Context) -> Outcome {
    let run = match operation {
        Operation::ReadFile => read::read_file,
        Operation::WriteFile => write::write_file,
        Operation::EditFile => write::edit_file,
        Operation::ListFiles => read::list_files,
        Operation::SearchFiles => search::search_files,
        Operation::GitStatus => git::status,
        Operation::GitDiff => git::diff,
        Operation::GitLog => git::log,
        Operation::GitCommit => git::commit,
        Operation::RunTests => orchestrator::run_tests,
        Operation::PostReviewComment => orchestrator::post_review_comment,
        Operation::StageBranch => orchestrator::stage_branch,
        Operation::CreateProdPr => orchestrator::create_prod_pr,
        Operation::CheckPipeline => orchestrator::check_pipeline,
        Operation::AskUser => orchestrator::ask_user,
    };
    run(arguments, context)
}
