//! Our types as MCP's.

use rmcp::model::{
    CacheScope, CallToolResult, ContentBlock, ListToolsResult, Tool, ToolAnnotations,
};
use serde_json::Value;

use crate::catalog::Snapshot;
use crate::identity::Caller;
use crate::model::{Answer, Content, Effect, ToolDefinition};
use crate::policy;

/// Always one page, since some clients never ask for a second.
pub(crate) fn tool_list(caller: &Caller, snapshot: &Snapshot) -> ListToolsResult {
    let tools = policy::view(caller, snapshot).map(|tool| self::tool(&tool.definition)).collect();
    ListToolsResult::with_all_items(tools).with_ttl_ms(0).with_cache_scope(CacheScope::Private)
}

fn tool(definition: &ToolDefinition) -> Tool {
    let ToolDefinition { name, description, schema, effect, extras } = definition;
    let mut tool = Tool::new(name.to_string(), description.clone(), schema.clone());
    tool.annotations = effect.map(|effect| {
        ToolAnnotations::new()
            .read_only(effect == Effect::ReadOnly)
            .destructive(effect == Effect::Destructive)
    });
    if let Some(extras) = extras {
        tool.title.clone_from(&extras.title);
        tool.annotations.clone_from(&extras.annotations);
        tool.output_schema.clone_from(&extras.output_schema);
    }
    tool
}

pub(super) fn instructions(caller: &Caller, snapshot: &Snapshot) -> Option<String> {
    let parts: Vec<&str> =
        policy::view(caller, snapshot).filter_map(|tool| tool.instructions.as_deref()).collect();
    (!parts.is_empty()).then(|| parts.join("\n\n"))
}

pub(crate) fn call_result(answer: Answer) -> CallToolResult {
    let blocks = match answer.content {
        Content::Text(text) => Ok(vec![ContentBlock::text(text)]),
        Content::Blocks(blocks) => blocks.into_iter().map(serde_json::from_value).collect(),
    };
    let mut result = match blocks {
        Ok(blocks) => CallToolResult::success(blocks),
        Err(error) => {
            return call_result(Answer::error(format!(
                "The tool ran, but returned a content block that MCP does not define: {error}"
            )));
        }
    };
    result.structured_content = answer.structured.map(Value::Object);
    result.is_error = Some(answer.is_error);
    result
}
