//! Requests to the orchestrator, with the caller's token.

use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::Value;
use tokio::runtime::{self, Runtime};
use url::Url;

use crate::backends::builtin::workspace::answer::BoundedText;
use crate::backends::builtin::workspace::call::{Context, Outcome};
use crate::executor::native::Excerpt;
use crate::sys::web::{self, WebError};

/// A question comes back with its text and options, whatever the role's `max_output`.
const MAX_QUESTION_BYTES: usize = 4 << 20;

pub(super) fn shown(body: &[u8], context: &Context) -> Excerpt {
    BoundedText::of(body, context).finish("[the answer is empty]", "the orchestrator sent more")
}

pub(super) struct RequestError {
    pub(super) message: String,
    /// Whether the same request may succeed later.
    pub(super) may_pass: bool,
}

pub(super) struct Api<'a> {
    context: &'a Context,
    base: Url,
    pub(super) client: Client,
    runtime: Runtime,
}

impl<'a> Api<'a> {
    pub(super) fn new(context: &'a Context) -> Outcome<Self> {
        let base = context.server_url.as_deref().ok_or("SA_SERVER_URL is not set")?;
        let base = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base =
            base.ok_or("SA_SERVER_URL must be a URL that starts with http:// or https://")?;
        let runtime = runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| format!("cannot start a request: {error}"))?;
        let client = web::client_for(base.as_str()).build();
        let client =
            client.map_err(|error| format!("cannot start a request: {}", WebError::from(error)))?;
        Ok(Self { context, base, client, runtime })
    }

    pub(super) fn url(&self, path: &str) -> String {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/api/{path}", self.base.path().trim_end_matches('/')));
        url.into()
    }

    pub(super) fn text(&self, request: RequestBuilder) -> Outcome {
        let body = self.send(request, self.context.max_read());
        body.map(|body| shown(&body, self.context)).map_err(|failure| failure.message)
    }

    pub(super) fn json(&self, request: RequestBuilder) -> Result<Value, RequestError> {
        serde_json::from_slice(&self.send(request, MAX_QUESTION_BYTES)?).map_err(|error| {
            RequestError {
                message: format!("the orchestrator's answer is not JSON: {error}"),
                may_pass: true,
            }
        })
    }

    /// A long body is cut rather than refused, since the request has had its effect.
    fn send(&self, mut request: RequestBuilder, limit: usize) -> Result<Vec<u8>, RequestError> {
        if let Some(token) = &self.context.auth_token {
            request = request.bearer_auth(token);
        }
        if let Some(traceparent) = &self.context.traceparent {
            request = request.header("traceparent", traceparent);
        }
        let exchange = async {
            let mut response = request.send().await?;
            let limit =
                if response.status().is_success() { limit } else { self.context.max_error() };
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
            RequestError { message, may_pass: true }
        })?;
        if status.is_success() {
            return Ok(body);
        }
        let detail = if status.is_redirection() {
            "redirects are not followed; set SA_SERVER_URL to the final address".to_owned()
        } else if body.is_empty() {
            shown(&body, self.context).text
        } else {
            String::from_utf8_lossy(&body).into_owned()
        };
        Err(RequestError {
            message: format!("the orchestrator answered {status}: {detail}"),
            may_pass: status.is_server_error()
                || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS),
        })
    }
}
