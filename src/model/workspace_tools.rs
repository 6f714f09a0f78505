//! A built-in workspace tool, as each version of the config offers it.

mod table;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use self::Type::{Count, Edits, Flag, Number, Text, Texts};
pub(crate) use self::table::WORKSPACE_TOOLS;
use super::definition::object_schema;
use super::{Effect, Version};

/// What models take in one image, once it is in base64.
pub(crate) const MAX_IMAGE: ByteSize = ByteSize::kib(3750);

#[derive(Debug)]
pub(crate) struct WorkspaceTool {
    pub(crate) name: &'static str,
    description: &'static str,
    pub(crate) kind: Kind,
    pub(crate) effect: Effect,
    required: &'static [Parameter],
    optional: &'static [Parameter],
    /// What version 2 adds: to its description, and to its optional arguments.
    since_version_2: (&'static str, &'static [Parameter]),
    /// The older tools whose work it can do, and whose guards it would so get round. Only a tool
    /// that the first release lacked has any.
    pub(crate) twins: &'static [&'static str],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    File(Operation),
    Git(Operation),
    Orchestrator(Operation),
    Shell,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Operation {
    ReadFile,
    WriteFile,
    EditFile,
    ApplyEdits,
    DeleteFile,
    MoveFile,
    ListFiles,
    FindFiles,
    SearchFiles,
    GitStatus,
    GitDiff,
    GitLog,
    GitShow,
    GitBlame,
    GitCommit,
    GitRestore,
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
    Number,
    Flag,
    Edits,
}

const EDIT: [Parameter; 4] = [
    ("path", Text, "The file, relative to the worktree."),
    ("old_text", Text, "The exact text to find, with its indentation and without line numbers."),
    ("new_text", Text, "The text to put in its place."),
    ("all", Flag, "Replace every occurrence. Without it, the text must occur exactly once."),
];

impl WorkspaceTool {
    pub(crate) fn needs_orchestrator(&self) -> bool {
        matches!(self.kind, Kind::Orchestrator(_))
    }

    pub(crate) fn is_from_first_release(&self) -> bool {
        self.twins.is_empty()
    }

    pub(crate) fn description(&self, version: Version) -> String {
        match (version, self.since_version_2.0) {
            (Version::One, _) | (_, "") => self.description.to_owned(),
            (Version::Two, more) => format!("{} {more}", self.description),
        }
    }

    pub(crate) fn schema(&self, version: Version) -> Map<String, Value> {
        let added = if version >= Version::Two { self.since_version_2.1 } else { &[] };
        object(self.required, &[self.optional, added].concat())
    }
}

/// Uses only the keywords that every client accepts.
fn object(required: &[Parameter], optional: &[Parameter]) -> Map<String, Value> {
    let describe = |&(name, kind, description): &Parameter| {
        let mut schema = match kind {
            Text => json!({"type": "string"}),
            Texts => json!({"type": "array", "items": {"type": "string"}}),
            Count => json!({"type": "integer"}),
            Number => json!({"type": "number"}),
            Flag => json!({"type": "boolean"}),
            Edits => json!({"type": "array", "items": object(&EDIT[..3], &EDIT[3..])}),
        };
        schema["description"] = description.into();
        (name.to_owned(), schema)
    };
    let properties = required.iter().chain(optional).map(describe).collect();
    object_schema(properties, &Vec::from_iter(required.iter().map(|one| one.0)))
}
