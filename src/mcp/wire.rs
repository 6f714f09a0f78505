//! Our types as MCP's.

mod library;

use rmcp::ErrorData;
use rmcp::model::{
    CacheScope, CallToolResult, ContentBlock, ListToolsResult, ServerCapabilities, Tool,
    ToolAnnotations,
};
use serde_json::json;

pub(crate) use self::library::{
    completion, prompt, prompt_list, resource, resource_list, template_list, unless_failed,
};
use crate::catalog::Snapshot;
use crate::identity::Caller;
use crate::model::{Answer, Content, Effect, Offer, ToolDefinition};
use crate::policy;

pub(super) fn capabilities(has_prompts: bool, has_resources: bool) -> ServerCapabilities {
    let mut all = ServerCapabilities::builder()
        .enable_completions()
        .enable_prompts()
        .enable_prompts_list_changed()
        .enable_resources()
        .enable_resources_list_changed()
        .enable_resources_subscribe()
        .enable_tools()
        .enable_tool_list_changed()
        .build();
    all.prompts.take_if(|_| !has_prompts);
    all.resources.take_if(|_| !has_resources);
    all.completions.take_if(|_| !has_prompts && !has_resources);
    all
}

/// For what is absent or hidden, alike.
pub(crate) fn unknown(offer: Offer, name: &str) -> ErrorData {
    let text = format!("Unknown {}: {name}", offer.as_str());
    match offer {
        Offer::Resource => ErrorData::resource_not_found(text, Some(json!({ "uri": name }))),
        _ => ErrorData::invalid_params(text, None),
    }
}

/// Always one page, since some clients never ask for a second.
pub(crate) fn tool_list(
    caller: &Caller,
    snapshot: &Snapshot,
    takes_branches: bool,
) -> ListToolsResult {
    let tools = policy::view(caller, snapshot).map(|served| {
        let mut tool = tool(&served.definition);
        if let Some(whole) = served.whole_schema.clone().filter(|_| takes_branches) {
            tool.input_schema = whole;
        }
        tool
    });
    let list = ListToolsResult::with_all_items(tools.collect());
    list.with_ttl_ms(0).with_cache_scope(CacheScope::Private)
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
        let marks = extras.marks.clone().unwrap_or_default();
        tool.output_schema = extras.output_schema.clone().or(marks.output_schema);
        (tool.icons, tool.meta) = (marks.icons, marks.meta);
    }
    tool
}

pub(super) fn instructions(caller: &Caller, snapshot: &Snapshot) -> Option<String> {
    let of_tools = policy::view(caller, snapshot).filter_map(|tool| tool.instructions.as_deref());
    let of_servers = snapshot.library.readers.iter().map(|reader| &*reader.definition.description);
    let parts: Vec<&str> = of_tools.chain(of_servers.filter(|text| !text.is_empty())).collect();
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
    result.structured_content = answer.structured;
    result.meta = answer.meta.map(Into::into);
    result.is_error = Some(answer.is_error);
    result
}
