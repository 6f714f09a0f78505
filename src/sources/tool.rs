//! A tool, wherever it came from.

use std::sync::{Arc, OnceLock};

use jsonschema::Validator;
use serde_json::{Map, Value};

use crate::executor::Program;
use crate::files::Input;
use crate::names::ToolName;

/// All that a caller can see of a tool.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Definition {
    pub(crate) name: ToolName,
    pub(crate) description: String,
    pub(crate) schema: Arc<Map<String, Value>>,
    pub(crate) read_only: bool,
}

pub(crate) struct Tool {
    pub(crate) definition: Definition,
    /// Its part of the server's instructions.
    pub(crate) instructions: Option<String>,
    pub(crate) program: Program,
    /// The file that it was scanned from.
    pub(crate) source: Input,
    validator: OnceLock<Result<Validator, String>>,
}

impl Tool {
    pub(super) fn new(
        definition: Definition,
        instructions: Option<String>,
        program: Program,
        source: Input,
    ) -> Self {
        Self { definition, instructions, program, source, validator: OnceLock::new() }
    }

    pub(crate) fn name(&self) -> &str {
        self.definition.name.as_str()
    }

    /// Compiled on first use. The library is built without resolvers, so no `$ref` is fetched.
    pub(crate) fn validator(&self) -> Result<&Validator, &str> {
        let compile = || {
            let schema = Value::Object(Map::clone(&self.definition.schema));
            jsonschema::validator_for(&schema).map_err(|error| error.to_string())
        };
        self.validator.get_or_init(compile).as_ref().map_err(String::as_str)
    }
}
