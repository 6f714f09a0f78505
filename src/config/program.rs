//! A program that the config offers as a tool, as one tenant has it.

use std::path::PathBuf;

use super::paths::Place;
use crate::model::ToolDefinition;

#[derive(Debug, PartialEq)]
pub(crate) struct ProgramTool {
    pub(crate) definition: ToolDefinition,
    pub(crate) program: PathBuf,
    /// What follows the program. `{worktree}` and the arguments' placeholders are still in them.
    pub(crate) words: Vec<String>,
    /// `None` for where the role's calls start.
    pub(crate) cwd: Option<Place>,
    /// Whether it gets the arguments on standard input, as JSON.
    pub(crate) reads_json: bool,
    /// Whether its process may read what it is installed with, beyond the role's grants.
    pub(crate) reads_own_installation: bool,
    /// Of what decides what runs, as it is written, and so the same in every checkout.
    pub(crate) sha256: String,
}

impl ProgramTool {
    /// The name of the placeholder that stands for the caller's worktree.
    pub(crate) const WORKTREE: &str = "worktree";
}
