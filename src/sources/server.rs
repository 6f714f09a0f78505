//! The tools that an upstream server lists.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::tool::Extras;
use super::{Action, Definition, Tool, input_schema, schema_cost};
use crate::names::is_name_character;
use crate::upstream::Upstream;
use crate::workspace::Effect;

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

/// Each tool, or why it cannot be served.
pub(crate) fn load(upstream: &Arc<Upstream>, listed: &[Value]) -> Vec<Result<Arc<Tool>, String>> {
    let names = listed.iter().filter_map(|tool| tool["name"].as_str()).collect();
    let load = |listed: &Value| {
        tool(upstream, listed, &names).map_err(|why| {
            let name = listed["name"].as_str().unwrap_or_default();
            let (name, server) =
                (&name[..name.floor_char_boundary(MAX_QUOTED_NAME)], &upstream.server().name);
            format!("the tool {name:?} of the server `{server}`: {why}")
        })
    };
    listed.iter().map(load).collect()
}

fn tool(
    upstream: &Arc<Upstream>,
    listed: &Value,
    names: &HashSet<&str>,
) -> Result<Arc<Tool>, String> {
    let not_mcp = |error| format!("its definition is not MCP ({error})");
    let Listed { name, description, input_schema: schema } =
        Listed::deserialize(listed).map_err(not_mcp)?;
    let mut extras = Extras::deserialize(listed).map_err(not_mcp)?;
    // A client that cannot compile one output schema may refuse the whole list.
    extras.output_schema.take_if(|schema| !is_usable_for_output(schema));
    if name.is_empty() {
        return Err("its name is empty".to_owned());
    }
    let server = upstream.server();
    // MCP allows dots, and servers use slashes too, but the models' own APIs take neither.
    let portable = name.replace(|it| !is_name_character(it), "_");
    if portable != name && names.contains(portable.as_str()) {
        return Err(format!("it would be served as `{portable}`, which the server has too"));
    }
    let served = format!("{}{portable}", server.prefix);
    let is_read_only = extras.annotations.as_ref().and_then(|it| it.read_only_hint) == Some(true);
    let definition = Definition {
        name: served.parse().map_err(|_| "with its `prefix`, its name is over 64 characters")?,
        description: description.unwrap_or_default(),
        schema: Arc::new(input_schema::checked(&schema)?),
        effect: is_read_only.then_some(Effect::ReadOnly),
        extras: Some(extras.into()),
    };
    let action = Action::Server { upstream: upstream.clone(), name };
    Ok(Tool::new(definition, action, None, server.sha256.clone()).into())
}

/// A client that cannot compile one output schema may refuse the whole list.
fn is_usable_for_output(schema: &Map<String, Value>) -> bool {
    schema.get("type").is_some_and(|it| it == "object")
        && schema_cost::check(schema) == Ok(true)
        && jsonschema::draft7::meta::is_valid(&schema.clone().into())
}
