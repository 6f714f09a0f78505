//! A tool as its callers see it.

use std::sync::Arc;

use rmcp::model::{Icon, MetaObject, Prompt, ToolAnnotations};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::names::ToolName;

/// All that a caller can see of a tool.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ToolDefinition {
    pub(crate) name: ToolName,
    pub(crate) description: String,
    pub(crate) schema: Arc<Map<String, Value>>,
    /// `None` when its author has not said.
    pub(crate) effect: Option<Effect>,
    pub(crate) extras: Option<Arc<Extras>>,
}

/// What else an upstream server says of a tool, to be passed on.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Extras {
    pub(crate) title: Option<String>,
    pub(crate) annotations: Option<ToolAnnotations>,
    pub(crate) output_schema: Option<Arc<Map<String, Value>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) marks: Option<Marks>,
}

/// The part of [`Extras`] that a lock of the first release does not cover.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub(crate) struct Marks {
    pub(crate) icons: Option<Vec<Icon>>,
    pub(crate) meta: Option<MetaObject>,
    /// One that is not of an object.
    pub(crate) output_schema: Option<Arc<Map<String, Value>>>,
    /// Where the definition is a prompt's.
    pub(crate) prompt: Option<Prompt>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    ReadOnly,
    Additive,
    Destructive,
}

pub(crate) fn object_schema(properties: Value, required: &[impl Serialize]) -> Map<String, Value> {
    let mut schema =
        Map::from_iter([("type".into(), "object".into()), ("properties".into(), properties)]);
    schema.extend((!required.is_empty()).then(|| ("required".into(), json!(required))));
    schema
}
