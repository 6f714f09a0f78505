//! One problem, and where it is.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::backends::{Action, Tool};
use crate::config::{Config, Snippet, Span};
use crate::sys::text::printable;

/// The worst comes last, where a terminal still shows it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Severity {
    Note,
    Warning,
    Error,
}

impl Severity {
    /// For what the first release did not find: `check --strict` must pass where it passed before.
    pub(super) fn of_new_warning(config: &Config) -> Self {
        if config.is_strict() { Self::Warning } else { Self::Note }
    }

    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Finding {
    pub(super) severity: Severity,
    pub(super) file: Option<PathBuf>,
    pub(super) line: Option<usize>,
    pub(super) kind: &'static str,
    /// The cause, then the fix. It names no role, so that all roles that have it can share it.
    pub(super) message: String,
    /// Its line, if that is in the config.
    pub(super) snippet: Option<Snippet>,
}

impl Finding {
    pub(super) fn new(severity: Severity, kind: &'static str, message: impl Into<String>) -> Self {
        Self { severity, file: None, line: None, kind, message: message.into(), snippet: None }
    }

    pub(super) fn error(kind: &'static str, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, kind, message)
    }

    pub(super) fn warning(kind: &'static str, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, kind, message)
    }

    pub(super) fn note(kind: &'static str, message: impl Into<String>) -> Self {
        Self::new(Severity::Note, kind, message)
    }

    pub(super) fn at(self, file: Option<&Path>, line: Option<usize>) -> Self {
        Self { file: file.map(from_here), line, ..self }
    }

    pub(super) fn in_config(self, config: &Config, span: Option<Span>) -> Self {
        let span = span.unwrap_or_default();
        Self {
            snippet: config.snippet(&span),
            ..self.at(config.path.as_deref(), config.line(&span))
        }
    }

    pub(super) fn in_tool(self, tool: &Tool) -> Self {
        let line = match tool.action {
            Action::Command { line, .. } => Some(line),
            _ => None,
        };
        self.at(tool.source.as_ref().map(|source| source.path.as_path()), line)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map_or(String::new(), |line| format!(":{line}"));
        let place = self.file.as_ref().map(|file| format!("{}{line}: ", file.display()));
        let (severity, Self { kind, message, .. }) = (self.severity.as_str(), self);
        let text = format!("{}{severity}[{kind}]: {message}", place.unwrap_or_default());
        f.write_str(&printable(&text))?;
        self.snippet.iter().try_for_each(|snippet| write!(f, "\n{snippet}"))
    }
}

/// Editors and CI annotations want a path from the current folder.
pub(super) fn from_here(path: &Path) -> PathBuf {
    let beneath = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok());
    beneath.filter(|rest| !rest.as_os_str().is_empty()).unwrap_or(path).to_owned()
}
