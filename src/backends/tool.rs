//! A tool, wherever it came from.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use serde_json::{Map, Value, json};

use super::served::{Compiled, Served};
use super::upstream::{Target, Upstream};
use crate::agentsmd::Step;
use crate::config::{CommandsFile, LockedTool, ProgramTool};
use crate::executor::Program;
use crate::model::names::{ServerName, TenantName, ToolName};
use crate::model::network::{Destination, Host};
use crate::model::{Effect, Extras, Kind, Offer, Secrets, ToolDefinition, WorkspaceTool};
use crate::sandbox::{Purpose, ResolvedRole};
use crate::sys::digest::json_sha256;
use crate::sys::input::Input;
use crate::sys::json::length_within;
use crate::sys::lane::Stalled;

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
    Command { file: Arc<CommandsFile>, line: usize, steps: Vec<Step> },
    Program(Arc<ProgramTool>),
    Workspace(&'static WorkspaceTool),
    Chat { url: String },
    Server { upstream: Arc<Upstream>, target: Target },
}

#[derive(Clone)]
pub(crate) struct Tool {
    /// As it is served.
    pub(crate) definition: ToolDefinition,
    /// As its author wrote it.
    pub(super) declared_schema: Arc<Map<String, Value>>,
    /// What arguments are checked against, where clients are shown less.
    pub(crate) whole_schema: Option<Arc<Map<String, Value>>>,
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
    pub(super) derived: Derived,
}

/// What is dear to work out, kept from its first use. A copy of the tool starts afresh.
#[derive(Default)]
pub(super) struct Derived {
    fingerprint: OnceLock<Option<LockedTool>>,
    unmarked: OnceLock<Option<Arc<Tool>>>,
    /// By the names of the hidden parameters.
    pub(super) served: Mutex<HashMap<Vec<String>, Served>>,
    pub(super) checker: OnceLock<Arc<Compiled>>,
}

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
            whole_schema: None,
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
        matches!(&self.action, Action::Server { upstream, .. } if upstream.server().remote().is_some())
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

    pub(crate) fn target(&self) -> Option<&Target> {
        if let Action::Server { target, .. } = &self.action { Some(target) } else { None }
    }

    /// A server's prompts and resources are reached as tools are.
    pub(crate) fn offer(&self) -> Offer {
        match self.target() {
            Some(Target::Prompt { .. }) => Offer::Prompt,
            Some(Target::Resources) => Offer::Resource,
            _ => Offer::Tool,
        }
    }

    /// Whether it is the gateway's own tool for signing in to a server.
    pub(crate) fn signs_in(&self) -> bool {
        matches!(self.target(), Some(Target::SignIn))
    }

    pub(crate) fn name_in_lock(&self) -> String {
        match self.offer() {
            Offer::Tool => self.name().to_owned(),
            Offer::Prompt => format!("prompt:{}", self.name()),
            Offer::Resource => format!("server:{}", self.name()),
        }
    }

    /// What the lock holds of it. `None` for a tool that is part of the binary.
    pub(crate) fn fingerprint(&self) -> Option<LockedTool> {
        self.derived.fingerprint.get_or_init(|| self.take_fingerprint()).clone()
    }

    /// As a lock of the first release knows it, where that differs.
    pub(crate) fn without_marks(&self) -> Option<&Arc<Self>> {
        let strip = || {
            let extras = self.definition.extras.as_deref().filter(|it| it.marks.is_some())?;
            let extras = Some(Extras { marks: None, ..extras.clone() }.into());
            Some(
                Self {
                    definition: ToolDefinition { extras, ..self.definition.clone() },
                    ..self.clone()
                }
                .into(),
            )
        };
        self.derived.unmarked.get_or_init(strip).as_ref()
    }

    fn take_fingerprint(&self) -> Option<LockedTool> {
        let ToolDefinition { name, description, effect, extras, .. } = &self.definition;
        let read_only = *effect == Some(Effect::ReadOnly);
        let mut definition = json!({ "name": name, "description": description, "schema": self.declared_schema, "read_only": read_only });
        if let Some(extras) = extras {
            definition["extras"] = json!(extras);
        }
        (self.origin() != Origin::BuiltIn && !self.signs_in()).then(|| LockedTool {
            definition_sha256: json_sha256(definition),
            source_sha256: self.source_sha256.clone(),
        })
    }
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
