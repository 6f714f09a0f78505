//! Puts a question to a RAPP Brainstem.

use reqwest::StatusCode;
use serde_json::{Value, json};

use crate::sys::ambient;
use crate::sys::json::as_text;
use crate::sys::web::{self, WebError};

/// A reply also carries the Brainstem's logs, so it may be far larger than its answer.
const MAX_REPLY_BYTES: usize = 64 << 20;

pub(super) fn run(url: &str, arguments: &Value) -> Result<String, String> {
    let question = arguments["user_input"].as_str().ok_or("Error: `user_input` must be text")?;
    let mut body = json!({ "user_input": question });
    if let Some(session) = arguments["session_id"].as_str().filter(|id| !id.is_empty()) {
        body["session_id"] = session.into();
    }
    let place =
        url::Url::parse(url).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let (status, reply) = runtime.map_err(|error| error.to_string())?.block_on(post(url, &body)).map_err(|error| {
        format!("Error: the Brainstem at {place} did not answer: {error}. Start it, or correct the chat URL.")
    })?;
    let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
    match (reply["response"].as_str(), &reply["error"]) {
        (Some(response), _) if status.is_success() => Ok(response.to_owned()),
        (_, Value::Null) => {
            Err(format!("Error: {place} answered {status} with no `response`; is it a Brainstem?"))
        }
        (_, why) => {
            Err(format!("Error: the Brainstem at {place} answered {status}: {}", as_text(why)))
        }
    }
}

async fn post(url: &str, body: &Value) -> Result<(StatusCode, Vec<u8>), WebError> {
    // A redirect would carry the secret elsewhere.
    let client = web::client_for(url).build()?;
    let mut request = client.post(format!("{}/chat", url.trim_end_matches('/'))).json(body);
    if let Some(secret) = ambient::variable("BRAINSTEM_SECRET") {
        request = request.header("X-Brainstem-Secret", secret);
    }
    let response = request.send().await?;
    Ok((response.status(), web::body(response, MAX_REPLY_BYTES).await?))
}
