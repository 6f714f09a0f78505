//! What each built-in workspace tool is called, and what it takes.

use super::Type::{Count, Edits, Flag, Number, Text, Texts};
use super::{Effect, Kind, Operation, Parameter, WorkspaceTool};

const FILE: Parameter = ("path", Text, "The file, relative to the worktree.");
const SCOPE: Parameter = ("path", Text, "Only this file or folder. Default: the whole worktree.");
const FIRST_LINE: Parameter = ("offset", Count, "The first line to read, counted from 1.");
const LINE_COUNT: Parameter = ("limit", Count, "How many lines to read. Default: all.");
const OUTPUT_OFFSET: Parameter =
    ("offset", Count, "The first line of the output to show, to go on after a cut.");

/// What a tool has unless it says otherwise.
const PLAIN: WorkspaceTool = WorkspaceTool {
    name: "",
    description: "",
    kind: Kind::Shell,
    effect: Effect::Destructive,
    required: &[],
    optional: &[],
    since_version_2: ("", &[]),
    twins: &[],
};

pub(crate) static WORKSPACE_TOOLS: &[WorkspaceTool] = &[
    WorkspaceTool {
        name: "read_file",
        description: "Read a text file in the worktree, whole or a range of its lines.",
        kind: Kind::File(Operation::ReadFile),
        effect: Effect::ReadOnly,
        required: &[FILE],
        optional: &[FIRST_LINE, LINE_COUNT],
        since_version_2: (
            "A PNG, JPEG, GIF or WebP file is shown as an image.",
            &[("line_numbers", Flag, "Start each line with its number and a tab.")],
        ),
        ..PLAIN
    },
    WorkspaceTool {
        name: "write_file",
        description: "Create or replace a file in the worktree. Missing folders are created.",
        kind: Kind::File(Operation::WriteFile),
        effect: Effect::Destructive,
        required: &[FILE, ("content", Text, "The file's whole new content.")],
        ..PLAIN
    },
    WorkspaceTool {
        name: "edit_file",
        description: "Replace the first occurrence of some text in a file in the worktree.",
        kind: Kind::File(Operation::EditFile),
        effect: Effect::Destructive,
        required: &[
            FILE,
            ("old_text", Text, "The exact text to find, with its indentation."),
            ("new_text", Text, "The text to put in its place."),
        ],
        since_version_2: ("Add the lines around it to choose another.", &[]),
        ..PLAIN
    },
    WorkspaceTool {
        name: "apply_edits",
        description: "Replace text in one or more files of the worktree, all or nothing. Each edit \
                      sees the result of those before it. The answer shows the changed lines.",
        kind: Kind::File(Operation::ApplyEdits),
        effect: Effect::Destructive,
        required: &[("edits", Edits, "The edits, in order.")],
        twins: &["edit_file", "write_file"],
        ..PLAIN
    },
    WorkspaceTool {
        name: "delete_file",
        description: "Delete a file, a link or an empty folder in the worktree.",
        kind: Kind::File(Operation::DeleteFile),
        effect: Effect::Destructive,
        required: &[FILE],
        twins: &["edit_file", "write_file"],
        ..PLAIN
    },
    WorkspaceTool {
        name: "move_file",
        description: "Move or rename a file or a folder in the worktree. Missing folders are \
                      created, and nothing is overwritten.",
        kind: Kind::File(Operation::MoveFile),
        effect: Effect::Destructive,
        required: &[
            ("source", Text, "What to move, relative to the worktree."),
            ("destination", Text, "Its whole new path."),
        ],
        twins: &["edit_file", "write_file", "read_file"],
        ..PLAIN
    },
    WorkspaceTool {
        name: "list_files",
        description: "List one folder of the worktree. The names of folders end in a slash.",
        kind: Kind::File(Operation::ListFiles),
        effect: Effect::ReadOnly,
        optional: &[("path", Text, "The folder. Default: the top of the worktree.")],
        ..PLAIN
    },
    WorkspaceTool {
        name: "find_files",
        description: "List the files whose paths match a glob. Skips what .gitignore names.",
        kind: Kind::File(Operation::FindFiles),
        effect: Effect::ReadOnly,
        required: &[(
            "pattern",
            Text,
            "As in src/**/*.{ts,tsx}. With no slash, it matches names at any depth.",
        )],
        optional: &[("path", Text, "Only in this folder. Default: the whole worktree.")],
        twins: &["list_files"],
        ..PLAIN
    },
    WorkspaceTool {
        name: "search_files",
        description: "Find the lines that match a regular expression, as file:line:text. \
                      Skips binary files and what .gitignore names.",
        kind: Kind::File(Operation::SearchFiles),
        effect: Effect::ReadOnly,
        required: &[("pattern", Text, "A regular expression. Start it with (?i) to ignore case.")],
        optional: &[SCOPE],
        since_version_2: (
            "",
            &[
                (
                    "glob",
                    Text,
                    "Only files that match, as in *.rs or src/**/*.{ts,tsx}. A leading ! negates.",
                ),
                ("context", Count, "Also show this many lines before and after each match."),
                ("ignore_case", Flag, "Ignore the case of letters."),
                ("multiline", Flag, "Let a match span lines, and . match a line break."),
                ("files_only", Flag, "List only the names of the files that match."),
                ("offset", Count, "The first match to show, counted from 1."),
                ("limit", Count, "How many matches, or files, to show. Default: all."),
            ],
        ),
        ..PLAIN
    },
    WorkspaceTool {
        name: "git_status",
        description: "List the changed and untracked files, in git's porcelain format.",
        kind: Kind::Git(Operation::GitStatus),
        effect: Effect::ReadOnly,
        ..PLAIN
    },
    WorkspaceTool {
        name: "git_diff",
        description: "Show the unstaged changes to tracked files, or with `base` all that \
                      changed since this branch left it.",
        kind: Kind::Git(Operation::GitDiff),
        effect: Effect::ReadOnly,
        optional: &[
            SCOPE,
            ("base", Text, "A branch, tag or commit to compare with, such as main."),
            ("staged", Flag, "Show what is staged instead of what is in the files."),
            ("stat", Flag, "Show only how many lines changed in each file."),
        ],
        since_version_2: (
            "New files show only with `untracked`.",
            &[
                ("untracked", Flag, "Also show the files that git does not track yet."),
                OUTPUT_OFFSET,
            ],
        ),
        ..PLAIN
    },
    WorkspaceTool {
        name: "git_log",
        description: "List the latest commits, one line each.",
        kind: Kind::Git(Operation::GitLog),
        effect: Effect::ReadOnly,
        optional: &[("count", Count, "How many commits. Default: 20. At most 100.")],
        since_version_2: (
            "",
            &[
                (
                    "range",
                    Text,
                    "Which commits, as in main..HEAD or v1.2. Default: all up to HEAD.",
                ),
                ("path", Text, "Only the commits that change this file or folder."),
                ("details", Flag, "Also give each commit's author, date, message and files."),
                ("offset", Count, "The first commit to list, counted from 1."),
            ],
        ),
        ..PLAIN
    },
    WorkspaceTool {
        name: "git_show",
        description: "Show a commit's author, message and changes; or, given REVISION:PATH, a file \
                      as it was then.",
        kind: Kind::Git(Operation::GitShow),
        effect: Effect::ReadOnly,
        required: &[(
            "revision",
            Text,
            "A commit, branch or tag, as in HEAD~1 or main:src/app.py.",
        )],
        optional: &[("path", Text, "Only the changes to this file or folder."), OUTPUT_OFFSET],
        twins: &["read_file", "git_diff", "git_log"],
        ..PLAIN
    },
    WorkspaceTool {
        name: "git_blame",
        description: "Show the commit, author and date that last changed each line of a file.",
        kind: Kind::Git(Operation::GitBlame),
        effect: Effect::ReadOnly,
        required: &[FILE],
        optional: &[FIRST_LINE, LINE_COUNT],
        twins: &["read_file", "git_log"],
        ..PLAIN
    },
    WorkspaceTool {
        name: "git_commit",
        description: "Stage every change in the worktree and commit it.",
        kind: Kind::Git(Operation::GitCommit),
        effect: Effect::Additive,
        required: &[("message", Text, "The commit message.")],
        since_version_2: (
            "With `paths`, commit only those.",
            &[(
                "paths",
                Texts,
                "Only these files and folders. For a moved file, give both of its names.",
            )],
        ),
        ..PLAIN
    },
    WorkspaceTool {
        name: "git_restore",
        description: "Discard the changes to files, staged or not, by putting back what the last \
                      commit has. New files stay.",
        kind: Kind::Git(Operation::GitRestore),
        effect: Effect::Destructive,
        required: &[("paths", Texts, "The files and folders to restore.")],
        twins: &["edit_file", "write_file"],
        ..PLAIN
    },
    WorkspaceTool {
        name: "run_command",
        description: "Run a command with `sh -c` at the top of the worktree, within the limits of \
                      this role. Gives its exit code and output. It has no input or terminal, and \
                      neither `cd` nor variables carry over to the next call.",
        kind: Kind::Shell,
        effect: Effect::Destructive,
        required: &[("command", Text, "The command.")],
        optional: &[(
            "timeout",
            Number,
            "Seconds after which to stop it, up to the role's own deadline.",
        )],
        twins: &[
            "read_file",
            "write_file",
            "edit_file",
            "list_files",
            "search_files",
            "git_diff",
            "git_log",
            "git_commit",
        ],
        ..PLAIN
    },
    WorkspaceTool {
        name: "run_tests",
        description: "Have the orchestrator run the project's tests, and return its report.",
        kind: Kind::Orchestrator(Operation::RunTests),
        effect: Effect::Additive,
        optional: &[
            ("suite", Text, "Only this test suite."),
            ("pattern", Text, "Only the tests whose names match this."),
        ],
        ..PLAIN
    },
    WorkspaceTool {
        name: "post_review_comment",
        description: "Post a review comment on one line of a file.",
        kind: Kind::Orchestrator(Operation::PostReviewComment),
        effect: Effect::Additive,
        required: &[
            ("file", Text, "The file, relative to the worktree."),
            ("line", Count, "The line, counted from 1."),
            ("body", Text, "The comment."),
        ],
        ..PLAIN
    },
    WorkspaceTool {
        name: "stage_branch",
        description: "Have the orchestrator put this task's branch on staging.",
        kind: Kind::Orchestrator(Operation::StageBranch),
        effect: Effect::Destructive,
        required: &[("message", Text, "What is being staged.")],
        ..PLAIN
    },
    WorkspaceTool {
        name: "create_prod_pr",
        description: "Open the pull request that takes this task's branch to production.",
        kind: Kind::Orchestrator(Operation::CreateProdPr),
        effect: Effect::Additive,
        required: &[("message", Text, "What the pull request says.")],
        ..PLAIN
    },
    WorkspaceTool {
        name: "check_pipeline",
        description: "Show how far this task's branch has come in the pipeline.",
        kind: Kind::Orchestrator(Operation::CheckPipeline),
        effect: Effect::ReadOnly,
        ..PLAIN
    },
    WorkspaceTool {
        name: "ask_user",
        description: "Ask the user a question and wait for the answer, which can take minutes.",
        kind: Kind::Orchestrator(Operation::AskUser),
        effect: Effect::Additive,
        required: &[("question", Text, "The question.")],
        optional: &[("options", Texts, "Answers for the user to choose from.")],
        ..PLAIN
    },
];
