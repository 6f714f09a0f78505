//! The ways to list and run tools, a folder each, and what they have in common.

pub(crate) mod builtin;
mod diagnostic;
#[cfg(any(test, fuzzing))]
mod fuzzing;
pub(crate) mod python;
mod schema;
mod served;
mod tool;
pub(crate) mod upstream;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::diagnostic::{Cause, Diagnostic};
pub(crate) use self::schema::checker::Checker;
pub(crate) use self::tool::{Action, Origin, Parameter, Tool};
use self::upstream::Resources;
use crate::executor::{Lease, Packages};
use crate::sys::input::Input;

/// What a source gave.
#[derive(Clone, Default)]
pub(crate) struct Loaded {
    pub(crate) tools: Vec<Arc<Tool>>,
    pub(crate) prompts: Vec<Arc<Tool>>,
    /// For each server, what stands for its instructions and resources, with those resources.
    pub(crate) readers: Vec<(Arc<Tool>, Option<Arc<Resources>>)>,
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// The file itself, and all else whose change calls for loading it again.
    pub(crate) inputs: Vec<Input>,
    /// Set when the file may not be to blame, and deserves another try although it is unchanged.
    pub(crate) retry_after: Option<Duration>,
    /// Those that its calls find loaded.
    pub(crate) packages: Option<Arc<Packages>>,
    pub(crate) lease: Option<Arc<Lease>>,
    /// The digest of its entry in the cache of scans.
    pub(crate) cached_as: Option<String>,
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
