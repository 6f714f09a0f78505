//! The tools that are requests to the orchestrator at `SA_SERVER_URL`.

use std::thread;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Client, RequestBuilder, StatusCode, redirect};
use serde_json::{Map, Value, json};
use tokio::runtime::{self, Runtime};
use url::Url;

use super::answer::Answer;
use super::{Context, Outcome};
use crate::web::{self, WebError};

const POLL_INTERVAL: Duration = Duration::from_secs(2);
const POLL_TIMEOUT: Duration = Duration::from_secs(30);

/// A question comes back with its text and options, whatever the role's `max_output`.
const MAX_QUESTION_BYTES: usize = 4 << 20;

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
                let answer = &state["answer"];
                let text = answer.as_str().map_or_else(|| answer.to_string(), str::to_owned);
                return Ok(shown(text.as_bytes(), context));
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

fn pipeline(context: &Context) -> Outcome {
    let task = context.task_id.as_deref().filter(|task| !task.is_empty());
    let task = task.ok_or("this caller has no task; set SA_TASK_ID, usually to repo:branch")?;
    if task.split('/').any(|segment| matches!(segment, "." | "..")) {
        return Err(format!("SA_TASK_ID must have no `..` or `.` segment, but is {task:?}"));
    }
    Ok(format!("branches/{}/pipeline", utf8_percent_encode(task, SEGMENTS)))
}

fn shown(body: &[u8], context: &Context) -> String {
    Answer::of(body, context).finish("[the answer is empty]", "the orchestrator sent more")
}

struct Failure {
    message: String,
    /// Whether the same request may succeed later.
    may_pass: bool,
}

struct Api<'a> {
    context: &'a Context,
    base: Url,
    client: Client,
    runtime: Runtime,
}

impl<'a> Api<'a> {
    fn new(context: &'a Context) -> Outcome<Self> {
        let base = context.server_url.as_deref().ok_or("SA_SERVER_URL is not set")?;
        let base = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base =
            base.ok_or("SA_SERVER_URL must be a URL that starts with http:// or https://")?;
        let runtime = runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| format!("cannot start a request: {error}"))?;
        // A redirect could send the request, and the token, somewhere that nobody chose.
        let client = web::client_for(base.as_str()).redirect(redirect::Policy::none()).build();
        let client =
            client.map_err(|error| format!("cannot start a request: {}", WebError::from(error)))?;
        Ok(Self { context, base, client, runtime })
    }

    fn url(&self, path: &str) -> String {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/api/{path}", self.base.path().trim_end_matches('/')));
        url.into()
    }

    fn text(&self, request: RequestBuilder) -> Outcome {
        let body = self.send(request, self.context.max_output);
        body.map(|body| shown(&body, self.context)).map_err(|failure| failure.message)
    }

    fn json(&self, request: RequestBuilder) -> Result<Value, Failure> {
        serde_json::from_slice(&self.send(request, MAX_QUESTION_BYTES)?).map_err(|error| Failure {
            message: format!("the orchestrator's answer is not JSON: {error}"),
            may_pass: true,
        })
    }

    /// A long body is cut rather than refused, since the request has had its effect.
    fn send(&self, mut request: RequestBuilder, limit: usize) -> Result<Vec<u8>, Failure> {
        if let Some(token) = &self.context.auth_token {
            request = request.bearer_auth(token);
        }
        if let Some(traceparent) = &self.context.traceparent {
            request = request.header("traceparent", traceparent);
        }
        let exchange = async {
            let mut response = request.send().await?;
            let mut body = Vec::new();
            while body.len() <= limit
                && let Some(chunk) = response.chunk().await?
            {
                body.extend_from_slice(&chunk);
            }
            Ok::<_, WebError>((response.status(), body))
        };
        let (status, body) = self.runtime.block_on(exchange).map_err(|error| {
            let origin = self.base.origin().ascii_serialization();
            let message = format!("the request to the orchestrator at {origin} failed: {error}");
            Failure { message, may_pass: true }
        })?;
        if status.is_success() {
            return Ok(body);
        }
        let detail = if status.is_redirection() {
            "redirects are not followed; set SA_SERVER_URL to the final address".to_owned()
        } else {
            shown(&body, self.context)
        };
        Err(Failure {
            message: format!("the orchestrator answered {status}: {detail}"),
            may_pass: status.is_server_error()
                || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS),
        })
    }
}
