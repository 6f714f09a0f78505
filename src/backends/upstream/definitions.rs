//! The tools that an upstream server lists.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::backends::schema::{cost, shape};
use crate::config::Server;
use crate::model::names::is_name_character;
use crate::model::{Effect, Extras, ToolDefinition};

/// A server can send any name at all.
const MAX_QUOTED_NAME: usize = 128;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    name: String,
    description: Option<String>,
    #[serde(default)]
    input_schema: Value,
}

/// Each tool with the server's own name for it, or why it cannot be served.
pub(crate) fn load(
    server: &Server,
    listed: &[Value],
) -> Vec<Result<(ToolDefinition, String), String>> {
    let names = listed.iter().filter_map(|tool| tool["name"].as_str()).collect();
    let load = |listed: &Value| {
        tool(server, listed, &names).map_err(|why| {
            let name = listed["name"].as_str().unwrap_or_default();
            let (name, server) = (&name[..name.floor_char_boundary(MAX_QUOTED_NAME)], &server.name);
            format!("the tool {name:?} of the server `{server}`: {why}")
        })
    };
    listed.iter().map(load).collect()
}

fn tool(
    server: &Server,
    listed: &Value,
    names: &HashSet<&str>,
) -> Result<(ToolDefinition, String), String> {
    let not_mcp = |error| format!("its definition is not MCP ({error})");
    let Listed { name, description, input_schema: schema } =
        Listed::deserialize(listed).map_err(not_mcp)?;
    let mut extras = Extras::deserialize(listed).map_err(not_mcp)?;
    extras.output_schema.take_if(|schema| !is_usable_for_output(schema));
    if name.is_empty() {
        return Err("its name is empty".to_owned());
    }
    // MCP allows dots, and servers use slashes too, but the models' own APIs take neither.
    let portable = name.replace(|it| !is_name_character(it), "_");
    if portable != name && names.contains(portable.as_str()) {
        return Err(format!("it would be served as `{portable}`, which the server has too"));
    }
    let served = format!("{}{portable}", server.prefix);
    let is_read_only = extras.annotations.as_ref().and_then(|it| it.read_only_hint) == Some(true);
    let definition = ToolDefinition {
        name: served.parse().map_err(|_| "with its `prefix`, its name is over 64 characters")?,
        description: description.unwrap_or_default(),
        schema: Arc::new(shape::checked(&schema)?),
        effect: is_read_only.then_some(Effect::ReadOnly),
        extras: Some(extras.into()),
    };
    Ok((definition, name))
}

/// A client that cannot compile one output schema may refuse the whole list.
fn is_usable_for_output(schema: &Map<String, Value>) -> bool {
    schema.get("type").is_some_and(|it| it == "object")
        && cost::check(schema) == Ok(true)
        && jsonschema::draft7::meta::is_valid(&schema.clone().into())
}
