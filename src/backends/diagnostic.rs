//! Why something that looks like a tool is not served.

use std::fmt;
use std::path::PathBuf;

use crate::agentsmd::Reason;
use crate::model::names::ToolName;
use crate::sys::text::printable;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Diagnostic {
    pub(crate) cause: Cause,
    pub(crate) path: PathBuf,
    pub(crate) line: Option<usize>,
    /// Set for a tool that loaded, and was then kept out of the snapshot.
    pub(crate) tool: Option<ToolName>,
    pub(crate) reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Cause {
    /// A Python file or a folder cannot be read or loaded, or declares a tool wrongly.
    BadFile,
    MissingPackage,
    /// A file that is named as a module of tools has no `TOOLS`. It may be a helper.
    NoTable,
    /// It is not what the lock lists.
    Lock,
    /// An upstream server is down, or lists a tool wrongly.
    Server,
    /// A server has a prompt, or a kind of tool, that cannot be served, or waits for a subject's sign-in.
    Unrelayed,
    /// An AGENTS.md cannot be read, or has no command to offer.
    NoCommands,
    /// An AGENTS.md is past a limit.
    TooLarge,
    SkippedCommand(Reason),
    /// A command's name does not fit behind its `prefix`.
    LongCommandName,
    NameTaken,
    /// A tool's schema cannot be served under the role's `bind`.
    Schema,
}

impl Cause {
    /// Whether the file might offer more tools on another machine, or with other options.
    pub(crate) fn may_hide_tools(self) -> bool {
        !matches!(
            self,
            Self::NoTable
                | Self::Unrelayed
                | Self::SkippedCommand(Reason::UnknownProgram | Reason::Mentioned)
        )
    }
}

impl Diagnostic {
    pub(crate) fn new(cause: Cause, path: impl Into<PathBuf>, reason: impl fmt::Display) -> Self {
        Self { cause, path: path.into(), line: None, tool: None, reason: reason.to_string() }
    }

    pub(crate) fn on_line(self, line: Option<usize>) -> Self {
        Self { line, ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map_or(String::new(), |line| format!(":{line}"));
        let tool = self.tool.as_ref().map_or(String::new(), |tool| format!("`{tool}`: "));
        let text = format!("{}{line}: {tool}{}", self.path.display(), self.reason);
        f.write_str(&printable(&text))
    }
}
