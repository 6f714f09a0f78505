//! A server's result as an [`Answer`], within the role's `max_output`.

use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, ServerResult};
use secrecy::SecretString;
use serde_json::{Value, json};

use super::UpstreamCall;
use crate::model::redact;
use crate::model::{Answer, Content};

/// An error may quote one of `secrets` by accident. Fails with words that continue "the server".
pub(super) fn of(
    result: ServerResult,
    call: &UpstreamCall<'_>,
    secrets: &[&SecretString],
) -> Result<Answer, &'static str> {
    const NOT_MCP: &str = "sent a result that MCP does not define";
    let mut result = match result {
        ServerResult::CallToolResult(result) => result,
        ServerResult::InputRequiredResult(_) => {
            return Err("asked for input, which is not relayed");
        }
        _ => return Err(NOT_MCP),
    };
    if result.is_error == Some(true) && !secrets.is_empty() {
        let mut json = json!(result);
        secrets.iter().for_each(|secret| redact_strings(&mut json, secret));
        result = serde_json::from_value(json).map_err(|_| NOT_MCP)?;
    }
    // Older clients take only an object there.
    if let Some(other) = result.structured_content.take_if(|it| !it.is_object())
        && result.content.is_empty()
    {
        result.content.push(ContentBlock::text(other.to_string()));
    }
    Ok(within_limit(result, call))
}

/// A refused request, as the result that a model can act on.
pub(super) fn as_result(error: &ErrorData) -> ServerResult {
    let text = format!("Error: {} (code {})", error.message, error.code.0);
    CallToolResult::error(vec![ContentBlock::text(text)]).into()
}

fn redact_strings(json: &mut Value, secret: &SecretString) {
    match json {
        Value::String(text) => *text = redact(text, secret),
        Value::Array(items) => items.iter_mut().for_each(|it| redact_strings(it, secret)),
        Value::Object(fields) => fields.values_mut().for_each(|it| redact_strings(it, secret)),
        _ => {}
    }
}

fn within_limit(result: CallToolResult, call: &UpstreamCall<'_>) -> Answer {
    let (mut structured, mut is_error) = (result.structured_content, result.is_error == Some(true));
    let mut content = content_within(result.content, call.max_output);
    if structured.take_if(|it| it.to_string().len() > call.max_output).is_some() {
        is_error |= call.has_output_schema;
        let note = "[The structured content is left out: max_output.]";
        match &mut content {
            Content::Text(text) => text.extend(["\n", note]),
            Content::Blocks(blocks) => blocks.push(json!({ "type": "text", "text": note })),
        }
    }
    let structured = match structured {
        Some(Value::Object(fields)) => Some(fields),
        _ => None,
    };
    Answer { content, structured, is_error }
}

/// Only text can be cut, so blocks that do not fit become text.
fn content_within(mut blocks: Vec<ContentBlock>, limit: usize) -> Content {
    let cut = |text: String| {
        let whole = text.len();
        Content::cut(text, whole, limit)
    };
    if let [ContentBlock::Text(only)] = blocks.as_mut_slice()
        && only.annotations.is_none()
        && only.meta.is_none()
    {
        return cut(std::mem::take(&mut only.text));
    }
    let blocks: Vec<Value> = blocks.into_iter().map(|block| json!(block)).collect();
    if blocks.iter().map(|block| block.to_string().len()).sum::<usize>() <= limit {
        return Content::Blocks(blocks);
    }
    let text = |block: &Value| match (block["text"].as_str(), block["type"].as_str()) {
        (Some(text), _) => text.to_owned(),
        (None, kind) => {
            format!("[A block of type {} is left out: max_output.]", kind.unwrap_or("?"))
        }
    };
    cut(blocks.iter().map(text).collect::<Vec<_>>().join("\n"))
}
