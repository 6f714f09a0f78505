//! The tools and the prompts that a server lists, as a role serves them.

use std::collections::HashSet;
use std::sync::Arc;

use rmcp::model::Prompt;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::rpc::web::mirror::Mirrored;
use crate::backends::schema::{cost, shape};
use crate::config::Server;
use crate::model::names::{ToolName, is_name_character};
use crate::model::{Effect, Extras, Marks, ToolDefinition};

/// What a call reaches, by the server's own name for it.
#[derive(Clone)]
pub(crate) enum Target {
    Tool {
        name: String,
        mirrored: Mirrored,
    },
    Prompt {
        name: String,
    },
    /// Any of them, and the server's instructions.
    Resources,
    /// The gateway's own tool for that.
    SignIn,
}

impl Target {
    /// As the server knows it.
    pub(crate) fn own_name(&self) -> Option<&str> {
        match self {
            Self::Tool { name, .. } | Self::Prompt { name } => Some(name),
            Self::Resources | Self::SignIn => None,
        }
    }
}

pub(super) type Defined = Result<(ToolDefinition, Target), String>;

/// `names` are those of the whole list.
pub(super) fn tool(server: &Server, listed: &Value, names: &HashSet<&str>) -> Defined {
    let name = listed["name"].as_str().ok_or("its definition is not MCP (it has no name)")?;
    if is_only_a_task(listed) {
        return Err("it works only as a task, and tasks are not relayed".to_owned());
    }
    let renamed = server.renamed.get(name).cloned().unwrap_or_default();
    let served =
        renamed.name.map_or_else(|| served_name(server, name, names), Ok).map_err(|why| {
            format!(
                "{why}; rename it with `tools.{} = {{ name = \"...\" }}`",
                toml_edit::Key::new(name)
            )
        })?;
    let mut schema = listed["inputSchema"].clone();
    // Go and Java write null for what is not there, and PHP an empty list.
    for keyword in ["properties", "required"] {
        let is_nothing = |it: &Value| it.is_null() || keyword == "properties" && *it == json!([]);
        schema
            .as_object_mut()
            .filter(|it| it.get(keyword).is_some_and(is_nothing))
            .map(|it| it.shift_remove(keyword));
    }
    let mirrored =
        if server.remote().is_some() { Mirrored::of(&schema)? } else { Mirrored::default() };
    let output_schema =
        field::<Map<_, _>>(listed, "outputSchema").filter(is_usable_for_output).map(Arc::new);
    let is_of_object =
        output_schema.as_ref().is_some_and(|it| it.get("type").is_some_and(|it| it == "object"));
    let marks = Marks {
        icons: field(listed, "icons"),
        meta: field(listed, "_meta"),
        output_schema: output_schema.clone().filter(|_| !is_of_object),
        prompt: None,
    };
    let extras = Extras {
        title: field(listed, "title"),
        annotations: field(listed, "annotations"),
        output_schema: output_schema.filter(|_| is_of_object),
        marks: Some(marks).filter(|marks| *marks != Marks::default()),
    };
    let is_read_only = extras.annotations.as_ref().and_then(|it| it.read_only_hint) == Some(true);
    let definition = ToolDefinition {
        name: served,
        description: renamed
            .description
            .or_else(|| field(listed, "description"))
            .unwrap_or_default(),
        schema: Arc::new(shape::checked(&schema)?),
        effect: is_read_only.then_some(Effect::ReadOnly),
        extras: Some(extras.into()),
    };
    Ok((definition, Target::Tool { name: name.to_owned(), mirrored }))
}

pub(super) fn is_only_a_task(listed: &Value) -> bool {
    listed["execution"]["taskSupport"] == "required"
}

/// Its arguments become a schema, so that a role checks and binds them as it does a tool's.
pub(super) fn prompt(server: &Server, listed: &Value, names: &HashSet<&str>) -> Defined {
    let prompt: Prompt = serde_json::from_value(listed.clone())
        .map_err(|error| format!("its definition is not MCP ({error})"))?;
    let arguments = prompt.arguments.iter().flatten();
    let properties = Map::from_iter(arguments.clone().map(|it| (it.name.clone(), json!({}))));
    let required =
        Vec::from_iter(arguments.filter(|it| it.required == Some(true)).map(|it| &it.name));
    let schema = json!({ "type": "object", "properties": properties, "required": required });
    let (name, target) =
        (served_name(server, &prompt.name, names)?, Target::Prompt { name: prompt.name.clone() });
    let description = prompt.description.clone().unwrap_or_default();
    let extras = Extras {
        marks: Some(Marks { prompt: Some(prompt), ..Marks::default() }),
        ..Extras::default()
    };
    let schema = shape::checked(&schema)?.into();
    Ok((
        ToolDefinition { name, description, schema, effect: None, extras: Some(extras.into()) },
        target,
    ))
}

fn served_name(server: &Server, name: &str, names: &HashSet<&str>) -> Result<ToolName, String> {
    if name.is_empty() {
        return Err("its name is empty".to_owned());
    }
    // MCP allows dots, and servers use slashes too, but the models' own APIs take neither.
    let portable = name.replace(|it| !is_name_character(it), "_");
    if portable != name && names.contains(portable.as_str()) {
        return Err(format!("it would be served as `{portable}`, which the server has too"));
    }
    let served = format!("{}{portable}", server.prefix).parse();
    served.map_err(|_| "with its `prefix`, its name is over 64 characters".to_owned())
}

/// One that is wrong costs only itself.
fn field<T: DeserializeOwned>(listed: &Value, key: &str) -> Option<T> {
    T::deserialize(&listed[key]).ok()
}

/// A client that cannot compile one output schema may refuse the whole list.
fn is_usable_for_output(schema: &Map<String, Value>) -> bool {
    cost::check(schema) == Ok(true) && jsonschema::draft7::meta::is_valid(&schema.clone().into())
}
