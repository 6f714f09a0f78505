//! The tools that are requests to the orchestrator at `SA_SERVER_URL`.

mod api;

use std::thread;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};

use self::api::{Api, shown};
use super::call::{Context, Outcome};
use crate::sys::json::as_text;

const POLL_INTERVAL: Duration = Duration::from_secs(2);
const POLL_TIMEOUT: Duration = Duration::from_secs(30);

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const SEGMENTS: &AsciiSet = &SEGMENT.remove(b'/');

pub(super) fn run_tests(arguments: Value, context: &Context) -> Outcome {
    post("tests/run", &given(&arguments, &["suite", "pattern"]), context)
}

pub(super) fn post_review_comment(arguments: Value, context: &Context) -> Outcome {
    post("review/comment", &given(&arguments, &["file", "line", "body"]), context)
}

pub(super) fn stage_branch(arguments: Value, context: &Context) -> Outcome {
    post(&format!("{}/stage", pipeline(context)?), &given(&arguments, &["message"]), context)
}

pub(super) fn create_prod_pr(arguments: Value, context: &Context) -> Outcome {
    post(&format!("{}/prod", pipeline(context)?), &given(&arguments, &["message"]), context)
}

pub(super) fn check_pipeline(_: Value, context: &Context) -> Outcome {
    let api = Api::new(context)?;
    api.text(api.client.get(api.url(&pipeline(context)?)))
}

/// Waits for as long as it takes: the call's timeout ends this process.
pub(super) fn ask_user(arguments: Value, context: &Context) -> Outcome {
    let api = Api::new(context)?;
    let question = json!({
        "source": "agent",
        "branch": context.task_id.as_deref().unwrap_or_default(),
        "role": context.role,
        "session_id": context.session_id.as_deref().unwrap_or_default(),
        "question": arguments["question"],
        "options": arguments["options"],
    });
    let request = api.client.post(api.url("questions")).json(&question);
    let asked = api.json(request).map_err(|failure| failure.message)?;
    let id = match &asked["id"] {
        Value::String(id) if !matches!(id.as_str(), "" | "." | "..") => id.clone(),
        Value::Number(id) => id.to_string(),
        _ => return Err("the orchestrator gave the question no usable `id`".into()),
    };
    let url = api.url(&format!("questions/{}", utf8_percent_encode(&id, SEGMENT)));
    loop {
        match api.json(api.client.get(&url).timeout(POLL_TIMEOUT)) {
            Ok(state) if state["status"] == "answered" => {
                return Ok(shown(as_text(&state["answer"]).as_bytes(), context));
            }
            Err(failure) if !failure.may_pass => return Err(failure.message),
            _ => thread::sleep(POLL_INTERVAL),
        }
    }
}

fn post(path: &str, body: &Map<String, Value>, context: &Context) -> Outcome {
    let api = Api::new(context)?;
    api.text(api.client.post(api.url(path)).json(body))
}

/// Only the tool's own arguments go out, so that a caller cannot add fields to the request.
fn given(arguments: &Value, names: &[&str]) -> Map<String, Value> {
    let names = names.iter().filter(|&name| !arguments[name].is_null());
    names.map(|&name| (name.to_owned(), arguments[name].clone())).collect()
}

fn pipeline(context: &Context) -> Outcome<String> {
    let task = context.task_id.as_deref().filter(|task| !task.is_empty());
    let task = task.ok_or("this caller has no task; set SA_TASK_ID, usually to repo:branch")?;
    if task.split('/').any(|segment| matches!(segment, "." | "..")) {
        return Err(format!("SA_TASK_ID must have no `..` or `.` segment, but is {task:?}"));
    }
    Ok(format!("branches/{}/pipeline", utf8_percent_encode(task, SEGMENTS)))
}
