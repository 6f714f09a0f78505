//! A server's result as an answer.

use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, ServerResult};
use serde_json::{Value, json};

use crate::model::{Answer, Content};

/// Fails with words that continue "the server".
pub(super) fn of(result: ServerResult) -> Result<Answer, &'static str> {
    let CallToolResult { content: mut blocks, structured_content, is_error, .. } = match result {
        ServerResult::CallToolResult(result) => result,
        ServerResult::InputRequiredResult(_) => {
            return Err("asked for input, which is not relayed");
        }
        _ => return Err("sent a result that MCP does not define"),
    };
    let structured = match structured_content {
        Some(Value::Object(fields)) => Some(fields),
        // Older clients take only an object there.
        Some(other) if blocks.is_empty() => {
            blocks.push(ContentBlock::text(other.to_string()));
            None
        }
        _ => None,
    };
    let content = match blocks.as_mut_slice() {
        [ContentBlock::Text(only)] if only.annotations.is_none() && only.meta.is_none() => {
            Content::Text(std::mem::take(&mut only.text))
        }
        _ => Content::Blocks(blocks.into_iter().map(|block| json!(block)).collect()),
    };
    Ok(Answer { content, structured, is_error: is_error == Some(true) })
}

/// A refused request, as the result that a model can act on.
pub(super) fn as_result(error: &ErrorData) -> ServerResult {
    let text = format!("Error: {} (code {})", error.message, error.code.0);
    CallToolResult::error(vec![ContentBlock::text(text)]).into()
}
