//! Turns a place that offers tools into tools and diagnostics. Knows nothing of roles.

pub(crate) mod built_in;
pub(crate) mod commands;
mod diagnostic;
pub(crate) mod folder;
mod imports;
mod input_schema;
pub(crate) mod locked;
pub(crate) mod python_file;
mod schema_cost;
mod schema_repair;
pub(crate) mod server;
mod tool;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::diagnostic::{Cause, Diagnostic};
pub(crate) use self::tool::{Action, Definition, Origin, Parameter, Tool};
use crate::input::Input;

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
