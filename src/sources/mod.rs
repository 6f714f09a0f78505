//! Turns a place that offers tools into tools and diagnostics. Knows nothing of roles.

pub(crate) mod built_in;
pub(crate) mod commands;
pub(crate) mod folder;
mod imports;
mod input_schema;
pub(crate) mod locked;
pub(crate) mod python_file;
mod schema_cost;
mod schema_repair;
pub(crate) mod server;
mod tool;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::tool::{Action, Definition, Origin, Parameter, Tool};
use crate::files::Input;

/// What a source gave.
#[derive(Default)]
pub(crate) struct Loaded {
    pub(crate) tools: Vec<Arc<Tool>>,
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// The file itself, and all else whose change calls for loading it again.
    pub(crate) inputs: Vec<Input>,
    /// Set when the file may not be to blame, and deserves another try although it is unchanged.
    pub(crate) retry_after: Option<Duration>,
}

impl Loaded {
    fn from(source: Input) -> Self {
        Self { inputs: vec![source], ..Self::default() }
    }

    fn skipping(mut self, diagnostic: Diagnostic) -> Self {
        self.diagnostics.push(diagnostic);
        self
    }
}

/// Why something that looks like a tool is not served.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Diagnostic {
    pub(crate) path: PathBuf,
    pub(crate) line: Option<usize>,
    pub(crate) reason: String,
}

impl Diagnostic {
    pub(crate) fn new(path: impl Into<PathBuf>, reason: impl fmt::Display) -> Self {
        Self { path: path.into(), line: None, reason: reason.to_string() }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map_or(String::new(), |line| format!(":{line}"));
        let text = format!("{}{line}: {}", self.path.display(), self.reason);
        // Both come from strangers, who must not be able to start a line of the log.
        f.write_str(&text.replace(char::is_control, " "))
    }
}
