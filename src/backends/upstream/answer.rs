//! A server's result as an answer. A prompt's messages and a resource's contents become blocks, so
//! that one result stage serves them all.

use serde_json::{Map, Value, json};

use super::error::{ConnectionError, Kind, RpcError};
use crate::model::{Answer, Content, Method};

/// These keys of `_meta` are about one hop.
const RESERVED: &str = "io.modelcontextprotocol/";

pub(super) fn of(method: &Method, result: Value) -> Result<Answer, ConnectionError> {
    let undefined = || Kind::Garbled.saying("sent a result that MCP does not define");
    let Value::Object(mut result) = result else { return Err(undefined()) };
    let mut take = |key| result.swap_remove(key).filter(|it| !it.is_null());
    if take("resultType").is_some_and(|it| it != "complete") {
        return Err(undefined());
    }
    let list = |value: Option<Value>| match value {
        Some(Value::Array(items)) if items.iter().all(Value::is_object) => Ok(items),
        other => other.map_or(Ok(Vec::new()), |_| Err(undefined())),
    };
    let (blocks, structured) = match method {
        Method::CallTool => (list(take("content"))?, take("structuredContent")),
        Method::GetPrompt => {
            (list(take("messages"))?.into_iter().map(message).collect(), take("description"))
        }
        Method::ReadResource => (list(take("contents"))?.into_iter().map(embedded).collect(), None),
        Method::Complete(..) => (Vec::new(), take("completion")),
        Method::Subscribe => (Vec::new(), None),
    };
    let meta = take("_meta").and_then(|mut meta| meta.as_object_mut().map(std::mem::take));
    let meta = meta
        .map(|meta| Map::from_iter(meta.into_iter().filter(|(key, _)| !key.starts_with(RESERVED))));
    let is_error = *method == Method::CallTool && take("isError").is_some_and(|it| it == true);
    Ok(Answer {
        content: content(blocks),
        structured,
        meta: meta.filter(|it| !it.is_empty()),
        is_error,
    })
}

/// A refused request, as the result that a model can act on.
pub(super) fn of_refusal(error: &RpcError, may_ask: bool) -> Answer {
    let mut text = format!("Error: {} (code {})", error.message, error.code);
    // An older server names here the pages that its user must visit first.
    let pages = error.data["elicitations"].as_array().into_iter().flatten().filter(|_| may_ask);
    text.extend(
        pages.filter_map(|it| {
            Some(format!("\n{} {}", it["message"].as_str()?, it["url"].as_str()?))
        }),
    );
    Answer::error(text)
}

fn content(mut blocks: Vec<Value>) -> Content {
    if let [Value::Object(only)] = &mut blocks[..]
        && only.values().filter(|it| !it.is_null()).count() == 2
        && only.get("type").is_some_and(|it| it == "text")
        && let Some(Value::String(text)) = only.get_mut("text")
    {
        return Content::Text(std::mem::take(text));
    }
    Content::Blocks(blocks)
}

fn message(mut message: Value) -> Value {
    let mut block = match message["content"].take() {
        block @ Value::Object(_) => block,
        text => json!({ "type": "text", "text": text }),
    };
    block["role"] = if message["role"] == "assistant" { "assistant" } else { "user" }.into();
    block
}

fn embedded(contents: Value) -> Value {
    let mut block = json!({ "type": "resource" });
    block["resource"] = contents;
    block
}
