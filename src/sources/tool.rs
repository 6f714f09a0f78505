//! A tool, wherever it came from.

use std::sync::{Arc, OnceLock};

use jsonschema::Validator;
use serde_json::{Map, Value};

use crate::agentsmd::Step;
use crate::config::CommandsFile;
use crate::executor::Program;
use crate::files::Input;
use crate::names::ToolName;
use crate::workspace::{Effect, Spec};

/// All that a caller can see of a tool.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Definition {
    pub(crate) name: ToolName,
    pub(crate) description: String,
    pub(crate) schema: Arc<Map<String, Value>>,
    /// `None` when its author has not said.
    pub(crate) effect: Option<Effect>,
}

/// What a call runs.
#[derive(Clone)]
pub(crate) enum Action {
    Python(Program),
    Command { file: Arc<CommandsFile>, steps: Vec<Step> },
    Workspace(&'static Spec),
    Chat { url: String },
}

pub(crate) struct Tool {
    pub(crate) definition: Definition,
    /// Its part of the server's instructions.
    pub(crate) instructions: Option<String>,
    pub(crate) action: Action,
    /// The file that it was scanned from.
    pub(crate) source: Option<Input>,
    /// Which version of its code this is.
    pub(crate) source_sha256: String,
    /// Declared by the tool, but taken out of its definition.
    pub(crate) hidden_parameters: Vec<Parameter>,
    validator: OnceLock<Result<Validator, String>>,
}

pub(crate) struct Parameter {
    pub(crate) name: String,
    pub(crate) required: bool,
}

impl Tool {
    pub(super) fn new(
        definition: Definition,
        instructions: Option<String>,
        action: Action,
        source: Option<Input>,
        source_sha256: String,
    ) -> Self {
        Self {
            definition,
            instructions,
            action,
            source,
            source_sha256,
            hidden_parameters: Vec::new(),
            validator: OnceLock::new(),
        }
    }

    pub(crate) fn name(&self) -> &str {
        self.definition.name.as_str()
    }

    pub(crate) fn is_stale(&self) -> bool {
        self.source.as_ref().is_some_and(Input::has_changed)
    }

    /// This tool without the parameters that are `hidden`.
    pub(crate) fn hiding(self: &Arc<Self>, hidden: impl Fn(&str) -> bool) -> Arc<Self> {
        let schema = &self.definition.schema;
        let declared =
            schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys);
        let required = schema.get("required").and_then(Value::as_array);
        let parameter = |name: &String| Parameter {
            name: name.clone(),
            required: required.is_some_and(|names| names.iter().any(|it| it == name)),
        };
        let hidden_parameters: Vec<_> =
            declared.filter(|name| hidden(name)).map(parameter).collect();
        if hidden_parameters.is_empty() {
            return self.clone();
        }
        let mut schema = Map::clone(schema);
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            properties.retain(|name, _| !hidden(name));
        }
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|name| !name.as_str().is_some_and(&hidden));
        }
        let definition = Definition { schema: schema.into(), ..self.definition.clone() };
        let Self { instructions, action, source, source_sha256, .. } = &**self;
        let tool = Self::new(
            definition,
            instructions.clone(),
            action.clone(),
            source.clone(),
            source_sha256.clone(),
        );
        Arc::new(Self { hidden_parameters, ..tool })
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
