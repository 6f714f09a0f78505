//! The built-in file, git and orchestrator tools. They run in a confined process.

mod answer;
mod call;
mod files;
mod git;
mod orchestrator;
mod spelling;
mod user_git;
mod worktree;

use serde_json::Value;

pub(crate) use self::call::Context;
pub(crate) use self::user_git::UserGit;
pub(crate) use self::worktree::refusal_in;
use crate::executor::native::Excerpt;
use crate::model::Operation;

/// Runs one tool to its end, in this process.
pub(crate) fn run(
    operation: Operation,
    arguments: Value,
    context: &Context,
) -> Result<Excerpt, Excerpt> {
    let run = match operation {
        Operation::ReadFile => files::read_file,
        Operation::WriteFile => files::write_file,
        // Their errors quote the file, and so may be cut.
        Operation::EditFile => return files::edit_file(arguments, context),
        Operation::ApplyEdits => return files::apply_edits(arguments, context),
        Operation::DeleteFile => files::delete_file,
        Operation::MoveFile => files::move_file,
        Operation::ListFiles => files::list_files,
        Operation::FindFiles => files::find_files,
        Operation::SearchFiles => files::search_files,
        Operation::GitShow => git::show,
        Operation::GitBlame => git::blame,
        Operation::GitRestore => git::restore,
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
    Ok(run(arguments, context)?)
}
