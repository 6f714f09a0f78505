//! A server's message means the same once mended, and whatever it holds can be served or refused.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::message::{self, Message};
use crate::backends::upstream::error::Failure;
use crate::backends::upstream::{Target, answer, definitions};
use crate::config::{Endpoint, Remote, Server};
use crate::model::{Method, Offer, RawAnswer};
use crate::sys::fuzzing::Check;

impl Check {
    /// Gives what it would be as the answer to each kind of request.
    pub(crate) fn server_message(line: &[u8]) -> Vec<RawAnswer> {
        let messages = message::decode(line);
        if let Ok(Value::Object(fields)) = serde_json::from_slice(line)
            && !fields.is_empty()
        {
            // Output before it has it mended.
            let after_noise = message::decode(format!("ready {}", Value::from(fields)).as_bytes());
            assert!(messages.iter().map(meaning).eq(after_noise.iter().map(meaning)));
        }
        let mut answers = Vec::new();
        for message in messages {
            match message {
                Message::Reply { outcome: Ok(result), .. } => {
                    check_lists(&result);
                    let complete = Method::Complete(Offer::Prompt, String::new());
                    let methods =
                        [Method::CallTool, Method::GetPrompt, Method::ReadResource, complete];
                    answers.extend(methods.iter().flat_map(|it| answer::of(it, result.clone())));
                }
                Message::Reply { outcome: Err(Failure::Refused(error)), .. } => {
                    answers.push(answer::of_refusal(&error, true));
                }
                Message::Request { params, .. } => Self::form(&params["requestedSchema"]),
                _ => {}
            }
        }
        answers.into_iter().map(Into::into).collect()
    }
}

fn meaning(message: &Message) -> Value {
    match message {
        Message::Reply { id, outcome: Ok(result) } => json!({ "id": id, "result": result }),
        Message::Reply { id, outcome: Err(Failure::Refused(it)) } => {
            json!({ "id": id, "code": it.code })
        }
        Message::Reply { id, .. } => json!({ "id": id }),
        Message::Request { id, method, params } => json!([id, method, params]),
        Message::Notice { method, params } => json!([method, params]),
    }
}

fn check_lists(result: &Value) {
    let (server, names) = (server(), HashSet::new());
    let listed = |key: &str| result[key].as_array().into_iter().flatten();
    let tools = listed("tools").map(|it| definitions::tool(&server, it, &names));
    let prompts = listed("prompts").map(|it| definitions::prompt(&server, it, &names));
    for (definition, target) in tools.chain(prompts).flatten() {
        if let (Target::Tool { mirrored, .. }, Some(arguments)) =
            (target, result["arguments"].as_object())
        {
            assert!(mirrored.headers(arguments).values().all(|it| it.to_str().is_ok()));
        }
        Check::served_tool(definition, &result["arguments"]);
    }
}

/// Nothing is sent to it.
fn server() -> Server {
    let url = "https://server.example/".parse().unwrap();
    let (prefix, renamed, sha256, credentials_sha256, variables, pass_env, variable_names) =
        Default::default();
    Server {
        name: "server".parse().unwrap(),
        endpoint: Endpoint::Url(
            Remote { url, bearer_env: None, headers: vec![], oauth: None }.into(),
        ),
        instructions: true,
        elicitation: true,
        start_timeout: Duration::ZERO,
        prefix,
        renamed,
        sha256,
        credentials_sha256,
        variables,
        pass_env,
        variable_names,
    }
}
