//! A server's result as an [`Answer`], within the role's `max_output`.

use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, ServerResult};
use serde_json::{Value, json};

use super::Call;
use crate::executor::{Answer, Content};

/// Fails with words that continue "the server".
pub(super) fn of(result: ServerResult, call: &Call<'_>) -> Result<Answer, &'static str> {
    match result {
        ServerResult::CallToolResult(result) => Ok(within_limit(result, call)),
        ServerResult::InputRequiredResult(_) => Err("asked for input, which is not relayed"),
        _ => Err("sent a result that MCP does not define"),
    }
}

pub(super) fn of_error(error: &ErrorData, call: &Call<'_>) -> Answer {
    let text = format!("Error: {} (code {})", error.message, error.code.0);
    let whole = text.len();
    Answer { is_error: true, ..Answer::cut(text, whole, call.max_output) }
}

fn within_limit(result: CallToolResult, call: &Call<'_>) -> Answer {
    let limit = call.max_output;
    let structured = result.structured_content.filter(Value::is_object);
    let is_structure_cut = structured.as_ref().is_some_and(|it| it.to_string().len() > limit);
    let is_error = result.is_error == Some(true) || (is_structure_cut && call.has_output_schema);
    let text = match <[ContentBlock; 1]>::try_from(result.content) {
        Ok([ContentBlock::Text(block)]) if block.annotations.is_none() && block.meta.is_none() => {
            Ok(block.text)
        }
        Ok(one) => as_text_if_over(one.into(), limit),
        Err(several) => as_text_if_over(several, limit),
    };
    let mut answer = match text {
        Ok(text) => {
            let whole = text.len();
            Answer::cut(text, whole, limit)
        }
        Err(blocks) => Answer { content: Content::Blocks(blocks), structured: None, is_error },
    };
    answer.is_error = is_error;
    match structured {
        Some(Value::Object(structured)) if !is_structure_cut => {
            answer.structured = Some(structured);
        }
        Some(_) => {
            let note = "[The structured content is left out: max_output.]";
            match &mut answer.content {
                Content::Text(text) => text.extend(["\n", note]),
                Content::Blocks(blocks) => blocks.push(json!({ "type": "text", "text": note })),
            }
        }
        None => {}
    }
    answer
}

/// Only text can be cut. Blocks that fit come back as they are.
fn as_text_if_over(blocks: Vec<ContentBlock>, limit: usize) -> Result<String, Vec<Value>> {
    let blocks: Vec<Value> = blocks.into_iter().map(|block| json!(block)).collect();
    if blocks.iter().map(|block| block.to_string().len()).sum::<usize>() <= limit {
        return Err(blocks);
    }
    let text = |block: &Value| match (block["text"].as_str(), block["type"].as_str()) {
        (Some(text), _) => text.to_owned(),
        (None, kind) => {
            format!("[A block of type {} is left out: max_output.]", kind.unwrap_or("?"))
        }
    };
    Ok(blocks.iter().map(text).collect::<Vec<_>>().join("\n"))
}
