//! What each built-in workspace tool is called, and what it takes.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use self::Type::{Count, Flag, Text, Texts};
use super::Effect;

#[derive(Debug)]
pub(crate) struct WorkspaceTool {
    pub(crate) name: &'static str,
    pub(crate) description: &'static str,
    pub(crate) kind: Kind,
    pub(crate) effect: Effect,
    required: &'static [Parameter],
    optional: &'static [Parameter],
    pub(crate) operation: Operation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    Git,
    Orchestrator,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Operation {
    ReadFile,
    WriteFile,
    EditFile,
    ListFiles,
    SearchFiles,
    GitStatus,
    GitDiff,
    GitLog,
    GitCommit,
    RunTests,
    PostReviewComment,
    StageBranch,
    CreateProdPr,
    CheckPipeline,
    AskUser,
}

/// A name, a type and a description.
type Parameter = (&'static str, Type, &'static str);

#[derive(Debug, Clone, Copy)]
enum Type {
    Text,
    Texts,
    Count,
    Flag,
}

impl WorkspaceTool {
    /// Uses only the keywords that every client accepts.
    pub(crate) fn schema(&self) -> Map<String, Value> {
        let describe = |&(name, kind, description): &Parameter| {
            let mut schema = match kind {
                Text => json!({"type": "string"}),
                Texts => json!({"type": "array", "items": {"type": "string"}}),
                Count => json!({"type": "integer"}),
                Flag => json!({"type": "boolean"}),
            };
            schema["description"] = description.into();
            (name.to_owned(), schema)
        };
        let properties = self.required.iter().chain(self.optional).map(describe).collect();
        let mut schema = Map::new();
        schema.insert("type".into(), "object".into());
        schema.insert("properties".into(), Value::Object(properties));
        if !self.required.is_empty() {
            schema.insert("required".into(), self.required.iter().map(|one| one.0).collect());
        }
        schema
    }
}

const FILE: Parameter = ("path", Text, "The file, relative to the worktree.");
const SCOPE: Parameter = ("path", Text, "Only this file or folder. Default: the whole worktree.");

pub(crate) static WORKSPACE_TOOLS: &[WorkspaceTool] = &[
    WorkspaceTool {
        name: "read_file",
        description: "Read a text file in the worktree, whole or a range of its lines.",
        kind: Kind::File,
        effect: Effect::ReadOnly,
        required: &[FILE],
        optional: &[
            ("offset", Count, "The first line to read, counted from 1."),
            ("limit", Count, "How many lines to read. Default: all."),
        ],
        operation: Operation::ReadFile,
    },
    WorkspaceTool {
        name: "write_file",
        description: "Create or replace a file in the worktree. Missing folders are created.",
        kind: Kind::File,
        effect: Effect::Destructive,
        required: &[FILE, ("content", Text, "The file's whole new content.")],
        optional: &[],
        operation: Operation::WriteFile,
    },
    WorkspaceTool {
        name: "edit_file",
        description: "Replace the first occurrence of some text in a file in the worktree.",
        kind: Kind::File,
        effect: Effect::Destructive,
        required: &[
            FILE,
            ("old_text", Text, "The exact text to find, with its indentation."),
            ("new_text", Text, "The text to put in its place."),
        ],
        optional: &[],
        operation: Operation::EditFile,
    },
    WorkspaceTool {
        name: "list_files",
        description: "List one folder of the worktree. The names of folders end in a slash.",
        kind: Kind::File,
        effect: Effect::ReadOnly,
        required: &[],
        optional: &[("path", Text, "The folder. Default: the top of the worktree.")],
        operation: Operation::ListFiles,
    },
    WorkspaceTool {
        name: "search_files",
        description: "Find the lines that match a regular expression, as file:line:text. \
                      Skips binary files and what .gitignore names.",
        kind: Kind::File,
        effect: Effect::ReadOnly,
        required: &[("pattern", Text, "A regular expression. Start it with (?i) to ignore case.")],
        optional: &[SCOPE],
        operation: Operation::SearchFiles,
    },
    WorkspaceTool {
        name: "git_status",
        description: "List the changed and untracked files, in git's porcelain format.",
        kind: Kind::Git,
        effect: Effect::ReadOnly,
        required: &[],
        optional: &[],
        operation: Operation::GitStatus,
    },
    WorkspaceTool {
        name: "git_diff",
        description: "Show the unstaged changes to tracked files, or with `base` all that \
                      changed since this branch left it.",
        kind: Kind::Git,
        effect: Effect::ReadOnly,
        required: &[],
        optional: &[
            SCOPE,
            ("base", Text, "A branch, tag or commit to compare with, such as main."),
            ("staged", Flag, "Show what is staged instead of what is in the files."),
            ("stat", Flag, "Show only how many lines changed in each file."),
        ],
        operation: Operation::GitDiff,
    },
    WorkspaceTool {
        name: "git_log",
        description: "List the latest commits, one line each.",
        kind: Kind::Git,
        effect: Effect::ReadOnly,
        required: &[],
        optional: &[("count", Count, "How many commits. Default: 20. At most 100.")],
        operation: Operation::GitLog,
    },
    WorkspaceTool {
        name: "git_commit",
        description: "Stage every change in the worktree and commit it.",
        kind: Kind::Git,
        effect: Effect::Additive,
        required: &[("message", Text, "The commit message.")],
        optional: &[],
        operation: Operation::GitCommit,
    },
    WorkspaceTool {
        name: "run_tests",
        description: "Have the orchestrator run the project's tests, and return its report.",
        kind: Kind::Orchestrator,
        effect: Effect::Additive,
        required: &[],
        optional: &[
            ("suite", Text, "Only this test suite."),
            ("pattern", Text, "Only the tests whose names match this."),
        ],
        operation: Operation::RunTests,
    },
    WorkspaceTool {
        name: "post_review_comment",
        description: "Post a review comment on one line of a file.",
        kind: Kind::Orchestrator,
        effect: Effect::Additive,
        required: &[
            ("file", Text, "The file, relative to the worktree."),
            ("line", Count, "The line, counted from 1."),
            ("body", Text, "The comment."),
        ],
        optional: &[],
        operation: Operation::PostReviewComment,
    },
    WorkspaceTool {
        name: "stage_branch",
        description: "Have the orchestrator put this task's branch on staging.",
        kind: Kind::Orchestrator,
        effect: Effect::Destructive,
        required: &[("message", Text, "What is being staged.")],
        optional: &[],
        operation: Operation::StageBranch,
    },
    WorkspaceTool {
        name: "create_prod_pr",
        description: "Open the pull request that takes this task's branch to production.",
        kind: Kind::Orchestrator,
        effect: Effect::Additive,
        required: &[("message", Text, "What the pull request says.")],
        optional: &[],
        operation: Operation::CreateProdPr,
    },
    WorkspaceTool {
        name: "check_pipeline",
        description: "Show how far this task's branch has come in the pipeline.",
        kind: Kind::Orchestrator,
        effect: Effect::ReadOnly,
        required: &[],
        optional: &[],
        operation: Operation::CheckPipeline,
    },
    WorkspaceTool {
        name: "ask_user",
        description: "Ask the user a question and wait for the answer, which can take minutes.",
        kind: Kind::Orchestrator,
        effect: Effect::Additive,
        required: &[("question", Text, "The question.")],
        optional: &[("options", Texts, "Answers for the user to choose from.")],
        operation: Operation::AskUser,
    },
];
