//! A tool, wherever it came from.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use jsonschema::Validator;
use serde_json::{Map, Value, json};

use super::schema::{cost, repair};
use super::upstream::Upstream;
use crate::agentsmd::Step;
use crate::config::{CommandsFile, LockedTool, ProgramTool};
use crate::executor::Program;
use crate::model::names::{ServerName, TenantName, ToolName};
use crate::model::network::{Destination, Host};
use crate::model::{Effect, Kind, Secrets, ToolDefinition, WorkspaceTool};
use crate::sandbox::{Purpose, ResolvedRole};
use crate::sys::digest::json_sha256;
use crate::sys::input::Input;
use crate::sys::json::length_within;
use crate::sys::lane::Stalled;
use crate::sys::sync::lock;

const SHORT_SCHEMA_BYTES: usize = 4096;

/// Where a tool comes from.
#[derive(PartialEq, Eq)]
pub(crate) enum Origin<'a> {
    BuiltIn,
    File(&'a Path),
    Program(&'a ToolName),
    Server(&'a ServerName),
}

impl fmt::Display for Origin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn => f.write_str("a built-in tool"),
            Self::File(path) => path.display().fmt(f),
            Self::Program(name) => write!(f, "[programs.{name}]"),
            Self::Server(name) => write!(f, "the server `{name}`"),
        }
    }
}

/// What a call runs.
#[derive(Clone)]
pub(crate) enum Action {
    Python(Program),
    Command {
        file: Arc<CommandsFile>,
        line: usize,
        steps: Vec<Step>,
    },
    Program(Arc<ProgramTool>),
    Workspace(&'static WorkspaceTool),
    Chat {
        url: String,
    },
    /// With the server's own name for the tool.
    Server {
        upstream: Arc<Upstream>,
        name: String,
    },
}

#[derive(Clone)]
pub(crate) struct Tool {
    /// As it is served.
    pub(crate) definition: ToolDefinition,
    /// As its author wrote it.
    declared_schema: Arc<Map<String, Value>>,
    /// Its part of the server's instructions.
    pub(crate) instructions: Option<String>,
    pub(crate) action: Action,
    /// The file that it came from, if it has one.
    pub(crate) source: Option<Input>,
    /// Which version of its code this is.
    pub(crate) source_sha256: String,
    /// The variables that its file says it needs. Saying so grants nothing.
    pub(crate) requires_env: Vec<String>,
    /// Why each of its calls pays for an import.
    pub(crate) slowness: Option<String>,
    /// Declared by the tool, but taken out of its definition.
    pub(crate) hidden_parameters: Vec<Parameter>,
    /// How its schema was changed so that clients accept it.
    pub(crate) repairs: Vec<String>,
    /// About the length of its entry in a list.
    pub(crate) listed_bytes: usize,
    derived: Derived,
}

/// What is dear to work out, kept from its first use. A copy of the tool starts afresh.
#[derive(Default)]
struct Derived {
    fingerprint: OnceLock<Option<LockedTool>>,
    /// By the names of the hidden parameters. `None` where the tool is served as it is.
    served: Mutex<HashMap<Vec<String>, Served>>,
    validator: OnceLock<Result<Validator, String>>,
}

type Served = Result<Option<Arc<Tool>>, String>;

impl Clone for Derived {
    fn clone(&self) -> Self {
        Self::default()
    }
}

#[derive(Clone)]
pub(crate) struct Parameter {
    pub(crate) name: String,
    pub(crate) required: bool,
}

impl Tool {
    pub(crate) fn new(
        definition: ToolDefinition,
        action: Action,
        source: Option<Input>,
        source_sha256: String,
    ) -> Self {
        let declared_schema = definition.schema.clone();
        let listed =
            (&definition.name, &definition.description, &definition.schema, &definition.extras);
        let listed_bytes = length_within(&listed, usize::MAX).unwrap_or_default();
        let (instructions, requires_env, slowness, hidden_parameters, repairs, derived) =
            Default::default();
        Self {
            definition,
            declared_schema,
            instructions,
            action,
            source,
            source_sha256,
            requires_env,
            slowness,
            hidden_parameters,
            repairs,
            listed_bytes,
            derived,
        }
    }

    pub(crate) fn name(&self) -> &str {
        self.definition.name.as_str()
    }

    /// The schema of each argument that its author declared, the bound ones too.
    pub(crate) fn declared_arguments(&self) -> &Map<String, Value> {
        static NONE: LazyLock<Map<String, Value>> = LazyLock::new(Map::new);
        self.declared_schema.get("properties").and_then(Value::as_object).unwrap_or(&NONE)
    }

    pub(crate) fn origin(&self) -> Origin<'_> {
        match (&self.source, &self.action) {
            (Some(file), _) => Origin::File(&file.path),
            (None, Action::Server { upstream, .. }) => Origin::Server(&upstream.server().name),
            (None, Action::Program(program)) => Origin::Program(&program.definition.name),
            (None, _) => Origin::BuiltIn,
        }
    }

    /// Which of the role's process specs it runs under.
    pub(crate) fn purpose(&self, resolved: &ResolvedRole) -> Purpose {
        match &self.action {
            Action::Python(_) | Action::Command { .. } | Action::Server { .. } => Purpose::General,
            Action::Workspace(spec) => match spec.kind {
                Kind::File(_) | Kind::Shell => Purpose::General,
                Kind::Git(_) => Purpose::Git,
                Kind::Orchestrator(_) => {
                    reaching(resolved.tenant().server_url.as_deref().unwrap_or_default())
                }
            },
            Action::Program(program) => Purpose::Program(program.clone()),
            Action::Chat { url } => reaching(url),
        }
    }

    /// Whether it runs on another machine, or at least out of the gateway's hands.
    pub(crate) fn is_remote(&self) -> bool {
        matches!(&self.action, Action::Server { upstream, .. } if !upstream.is_command())
    }

    /// What it may be given, and so might quote.
    pub(crate) fn secrets(&self, resolved: &ResolvedRole) -> Secrets {
        match &self.action {
            Action::Server { upstream, .. } => upstream.secrets().and(&resolved.secrets()),
            _ => resolved.secrets(),
        }
    }

    /// Whether its file has changed since it was loaded. `tenant` is whose file that is.
    pub(crate) async fn is_stale(&self, tenant: &TenantName) -> Result<bool, Stalled> {
        match &self.source {
            Some(source) => source.is_stale(tenant.as_str()).await,
            None => Ok(false),
        }
    }

    /// What the lock holds of it. `None` for a tool that is part of the binary.
    pub(crate) fn fingerprint(&self) -> Option<LockedTool> {
        self.derived.fingerprint.get_or_init(|| self.take_fingerprint()).clone()
    }

    fn take_fingerprint(&self) -> Option<LockedTool> {
        let ToolDefinition { name, description, effect, extras, .. } = &self.definition;
        let read_only = *effect == Some(Effect::ReadOnly);
        let mut definition = json!({ "name": name, "description": description, "schema": self.declared_schema, "read_only": read_only });
        if let Some(extras) = extras {
            definition["extras"] = json!(extras);
        }
        (self.origin() != Origin::BuiltIn).then(|| LockedTool {
            definition_sha256: json_sha256(definition),
            source_sha256: self.source_sha256.clone(),
        })
    }

    /// This tool as a role serves it: without the parameters that are `hidden`, and with a schema
    /// that clients accept. Fails with the reason if there is no such schema.
    pub(crate) fn for_role(
        self: &Arc<Self>,
        hidden: impl Fn(&str) -> bool,
    ) -> Result<Arc<Self>, String> {
        let names = self.declared_arguments().keys().filter(|name| hidden(name)).cloned().collect();
        let served =
            lock(&self.derived.served).entry(names).or_insert_with(|| self.prepare(hidden)).clone();
        Ok(served?.unwrap_or_else(|| self.clone()))
    }

    fn prepare(&self, hidden: impl Fn(&str) -> bool) -> Served {
        let mut schema = Map::clone(&self.declared_schema);
        let hidden_parameters = take_parameters(&mut schema, hidden);
        cost::check(&schema)?;
        let repairs = repair::repair(&mut schema)?;
        if hidden_parameters.is_empty() && repairs.is_empty() {
            return Ok(None);
        }
        let definition = ToolDefinition { schema: schema.into(), ..self.definition.clone() };
        Ok(Some(Self { definition, hidden_parameters, repairs, ..self.clone() }.into()))
    }

    /// Whether [`Self::validator`] has yet to compile a schema that is long, or may expand.
    pub(crate) fn is_slow_to_compile(&self) -> bool {
        let schema = &*self.definition.schema;
        let expands = |text: String| {
            text.contains("$ref")
                || text.contains("\"pattern\":\"")
                || text.contains("patternProperties")
        };
        self.derived.validator.get().is_none()
            && (length_within(schema, SHORT_SCHEMA_BYTES).is_none()
                || serde_json::to_string(schema).is_ok_and(expands))
    }

    /// Compiled on first use. The library is built without resolvers, so no `$ref` is fetched.
    pub(crate) fn validator(&self) -> Result<&Validator, &str> {
        let compile = || {
            let schema = Value::Object(Map::clone(&self.definition.schema));
            jsonschema::validator_for(&schema).map_err(|error| error.to_string())
        };
        self.derived.validator.get_or_init(compile).as_ref().map_err(String::as_str)
    }
}

fn take_parameters(
    schema: &mut Map<String, Value>,
    wanted: impl Fn(&str) -> bool,
) -> Vec<Parameter> {
    let mut taken = Vec::new();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        taken.extend(properties.iter().filter(|(name, _)| wanted(name)).map(|(name, property)| {
            Parameter { name: name.clone(), required: property["required"] == true }
        }));
        properties.retain(|name, _| !wanted(name));
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        for parameter in &mut taken {
            parameter.required |=
                required.extract_if(.., |name| *name == parameter.name).count() > 0;
        }
    }
    taken
}

/// The tool itself reports a URL that makes no sense.
fn reaching(url: &str) -> Purpose {
    let server = url::Url::parse(url).ok().and_then(|url| {
        Some(Destination {
            host: Host::parse(url.host_str()?)?,
            port: url.port_or_known_default()?,
        })
    });
    server.map_or(Purpose::General, Purpose::Reaching)
}
