//! The tools and roles that come with the binary.

mod chat;
#[cfg(unix)]
mod commits;
mod editing;
mod files;
mod finding;
#[cfg(unix)]
mod git;
mod hidden;
#[cfg(unix)]
mod history;
#[cfg(target_os = "linux")]
mod interruptions;
#[cfg(target_os = "linux")]
mod kept;
mod model;
mod orchestrator;
#[cfg(unix)]
mod programs;
#[cfg(unix)]
mod shell;
#[cfg(unix)]
mod stock;

const OF_EVERY_ROLE: &str =
    "read_file list_files find_files search_files git_status git_diff git_log git_show git_blame";
const OF_IMPLEMENTOR: &str =
    "write_file edit_file git_commit apply_edits delete_file move_file git_restore";
