//! Prompts and resources as MCP's.

use rmcp::ErrorData;
use rmcp::model::{
    CacheScope, CompleteResult, CompletionInfo, GetPromptResult, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, Prompt, ReadResourceResult,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::backends::Tool;
use crate::catalog::Snapshot;
use crate::identity::Caller;
use crate::model::{Answer, Content};
use crate::policy;

pub(crate) fn prompt_list(caller: &Caller, snapshot: &Snapshot) -> ListPromptsResult {
    let prompts = policy::prompts(caller, snapshot).filter_map(|it| as_served(it)).collect();
    ListPromptsResult::with_all_items(prompts).with_ttl_ms(0).with_cache_scope(CacheScope::Private)
}

fn as_served(tool: &Tool) -> Option<Prompt> {
    let mut prompt = tool.definition.extras.as_ref()?.marks.as_ref()?.prompt.clone()?;
    prompt.name = tool.name().to_owned();
    if let Some(arguments) = &mut prompt.arguments {
        arguments
            .retain(|argument| tool.hidden_parameters.iter().all(|it| it.name != argument.name));
    }
    Some(prompt)
}

pub(crate) fn resource_list(caller: &Caller, snapshot: &Snapshot) -> ListResourcesResult {
    let resources = policy::resources(caller, snapshot).cloned().collect();
    ListResourcesResult::with_all_items(resources)
        .with_ttl_ms(0)
        .with_cache_scope(CacheScope::Private)
}

pub(crate) fn template_list(caller: &Caller, snapshot: &Snapshot) -> ListResourceTemplatesResult {
    let templates = policy::templates(caller, snapshot).cloned().collect();
    ListResourceTemplatesResult::with_all_items(templates)
        .with_ttl_ms(0)
        .with_cache_scope(CacheScope::Private)
}

pub(crate) fn prompt(answer: Answer) -> Result<GetPromptResult, ErrorData> {
    let Answer { content, structured, meta, .. } = unless_failed(answer)?;
    let message = |mut block: Value| {
        let role = block.as_object_mut().and_then(|fields| fields.shift_remove("role"));
        json!({ "role": role.unwrap_or("user".into()), "content": block })
    };
    let mut result =
        GetPromptResult::new(parsed(blocks(content).into_iter().map(message).collect())?);
    result.description = structured.and_then(|it| it.as_str().map(Into::into));
    result.meta = meta.map(Into::into);
    Ok(result)
}

pub(crate) fn resource(answer: Answer, uri: &str) -> Result<ReadResourceResult, ErrorData> {
    let Answer { content, meta, .. } = unless_failed(answer)?;
    // What was cut, and the gateway's own notes, come as text.
    let contents = |mut block: Value| {
        let mut contents = match block["resource"].take() {
            Value::Null => json!({ "mimeType": "text/plain", "text": block["text"].take() }),
            contents => contents,
        };
        if contents["uri"].is_null() {
            contents["uri"] = uri.into();
        }
        contents
    };
    let mut result =
        ReadResourceResult::new(parsed(blocks(content).into_iter().map(contents).collect())?);
    (result.ttl_ms, result.cache_scope) = (Some(0), Some(CacheScope::Private));
    result.meta = meta.map(Into::into);
    Ok(result)
}

pub(crate) fn completion(answer: Answer) -> Result<CompleteResult, ErrorData> {
    let offered = unless_failed(answer)?.structured.and_then(|it| parsed(it).ok());
    let mut completion: CompletionInfo = offered.unwrap_or_default();
    completion.values.truncate(CompletionInfo::MAX_VALUES);
    Ok(CompleteResult::new(completion))
}

/// Only a tool's result can say that it failed.
pub(crate) fn unless_failed(answer: Answer) -> Result<Answer, ErrorData> {
    if !answer.is_error {
        return Ok(answer);
    }
    let blocks = blocks(answer.content);
    let lines = Vec::from_iter(blocks.iter().filter_map(|block| block["text"].as_str()));
    Err(ErrorData::internal_error(lines.join("\n"), None))
}

fn blocks(content: Content) -> Vec<Value> {
    match content {
        Content::Text(text) => vec![json!({ "type": "text", "text": text })],
        Content::Blocks(blocks) => blocks,
    }
}

fn parsed<T: DeserializeOwned>(value: Value) -> Result<T, ErrorData> {
    let undefined = |why| format!("The server answered with what MCP does not define: {why}");
    serde_json::from_value(value).map_err(|why| ErrorData::internal_error(undefined(why), None))
}
