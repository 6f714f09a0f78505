//! The tools that need no loading: the workspace's, the config's programs and `brainstem_chat`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Map, Value, json};

use crate::backends::{Action, Tool};
use crate::config::ProgramTool;
use crate::model::object_schema;
use crate::model::{Effect, ToolDefinition, Version, WorkspaceTool};
use crate::sys::digest::sha256;
use crate::sys::sync::lock;

/// Every role shares one, so that its schema is prepared and compiled once.
pub(crate) fn workspace(spec: &'static WorkspaceTool, version: Version) -> Arc<Tool> {
    static MADE: Mutex<BTreeMap<(&str, Version), Arc<Tool>>> = Mutex::new(BTreeMap::new());

    let make = || {
        let (description, schema) = (spec.description(version), spec.schema(version));
        tool(spec.name, &description, schema, Some(spec.effect), Action::Workspace(spec))
    };
    lock(&MADE).entry((spec.name, version)).or_insert_with(make).clone()
}

pub(crate) fn program(program: &Arc<ProgramTool>) -> Arc<Tool> {
    let action = Action::Program(program.clone());
    Arc::new(Tool::new(program.definition.clone(), action, None, program.sha256.clone()))
}

pub(crate) fn chat(url: &str) -> Arc<Tool> {
    let properties = json!({
        "user_input": { "type": "string", "description": "The question or request, in plain language." },
        "session_id": { "type": "string", "description": "Give the same one again to go on with a conversation." },
    });
    let schema = object_schema(properties, &["user_input"]);
    let description =
        "Send a message to a RAPP Brainstem, which answers with the help of its own agents.";
    tool("brainstem_chat", description, schema, None, Action::Chat { url: url.to_owned() })
}

fn tool(
    name: &str,
    description: &str,
    schema: Map<String, Value>,
    effect: Option<Effect>,
    action: Action,
) -> Arc<Tool> {
    let name = name.parse().expect("a built-in tool has a valid name");
    let definition = ToolDefinition {
        name,
        description: description.to_owned(),
        schema: schema.into(),
        effect,
        extras: None,
    };
    let version = sha256(concat!("rappmcp ", env!("CARGO_PKG_VERSION")));
    Arc::new(Tool::new(definition, action, None, version))
}
