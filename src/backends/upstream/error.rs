//! What goes wrong with a server, in words for its callers and for the operator.

use std::time::Duration;

use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use super::MAX_MESSAGE;
use crate::model::Secrets;
use crate::model::names::ServerName;
use crate::sys::web;

/// How much of a server's own words is quoted.
const MAX_QUOTE: usize = 400;

const BAD_CREDENTIALS: &str = "refused the gateway's credentials; check its `bearer_env`";

/// Why a call got no answer.
#[derive(Debug, thiserror::Error)]
pub(crate) enum UpstreamError {
    #[error("its server `{server}` {why}")]
    NotSent { server: ServerName, why: String },
    #[error("timed out after {} s, and its server was asked to stop", .0.as_secs_f64())]
    TimedOut(Duration),
    #[error("got no answer: its server `{server}` {why}")]
    Unanswered { server: ServerName, why: String },
}

/// Why a server cannot be used.
#[derive(Debug, Clone)]
pub(super) struct ConnectionError {
    /// Continues the words "the server".
    pub(super) summary: String,
    /// For the operator alone: what a server says as it fails may hold its secrets.
    pub(super) words: String,
    pub(super) hint: Option<String>,
}

impl<T: Into<String>> From<T> for ConnectionError {
    fn from(summary: T) -> Self {
        Self::quoting(summary, "")
    }
}

impl ConnectionError {
    pub(super) fn quoting(summary: impl Into<String>, words: &str) -> Self {
        Self { summary: summary.into(), words: words.trim().to_owned(), hint: None }
    }

    /// An error page may quote the request's headers, and a program its variables.
    pub(super) fn masked(self, secrets: &Secrets) -> Self {
        Self { words: secrets.mask(&self.words), ..self }
    }

    pub(super) fn in_full(&self) -> String {
        let Self { summary, words, hint } = self;
        let end = &words[words.ceil_char_boundary(words.len().saturating_sub(MAX_QUOTE))..];
        let mut text = summary.clone();
        text.extend((!end.is_empty()).then(|| format!(", saying {end:?}")));
        text.extend(hint.as_ref().map(|hint| format!(". {hint}")));
        text
    }

    pub(super) fn of_handshake(error: &ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => {
                Self::of_handshake(fallback)
            }
            ClientInitializeError::TransportError { error, .. } => Self::of_transport(error),
            ClientInitializeError::ConnectionClosed(_) => "closed the connection".into(),
            other => Self::quoting("did not complete the MCP handshake", &other.to_string()),
        }
    }

    pub(super) fn of_request(error: &ServiceError) -> Self {
        match error {
            ServiceError::TransportSend(error) => Self::of_transport(error),
            ServiceError::TransportClosed => "closed the connection".into(),
            ServiceError::ResponseTooLarge { .. } => Self::too_large(),
            ServiceError::McpError(error) => Self::quoting("refused a request", &error.message),
            other => Self::quoting("sent an answer that is not MCP", &other.to_string()),
        }
    }

    fn of_transport(error: &DynamicTransportError) -> Self {
        match http_error(error) {
            Some(StreamableHttpError::Client(error)) if error.is_redirect() => {
                format!("was not followed: {}", web::innermost(error)).into()
            }
            Some(StreamableHttpError::Client(error)) if error.is_connect() => {
                format!("cannot be reached ({})", web::innermost(error)).into()
            }
            Some(StreamableHttpError::Client(error)) => {
                format!("dropped the request ({})", web::innermost(error)).into()
            }
            Some(StreamableHttpError::HttpStatus(error)) => {
                format!("answered with the HTTP status {}", error.status).into()
            }
            Some(
                StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_),
            ) => BAD_CREDENTIALS.into(),
            // rmcp gives the other statuses only as text.
            Some(StreamableHttpError::UnexpectedServerResponse(text))
                if let Some(status) = text.strip_prefix("HTTP ").and_then(|it| it.get(..3)) =>
            {
                let summary = match status {
                    "401" | "403" => format!("{BAD_CREDENTIALS} (HTTP status {status})"),
                    _ => format!("answered with the HTTP status {status}"),
                };
                Self::quoting(summary, text)
            }
            Some(StreamableHttpError::ResponseBodyTooLarge { .. }) => Self::too_large(),
            Some(other) => Self::quoting("sent an answer that is not MCP", &other.to_string()),
            None => format!("closed the connection ({})", error.error).into(),
        }
    }

    fn too_large() -> Self {
        format!("sent a message over the limit of {} MiB", MAX_MESSAGE >> 20).into()
    }
}

/// Whether no byte of the request can have reached the server.
pub(super) fn never_left(error: &ServiceError) -> bool {
    let ServiceError::TransportSend(error) = error else { return false };
    matches!(http_error(error), Some(StreamableHttpError::Client(error)) if error.is_connect())
}

fn http_error(error: &DynamicTransportError) -> Option<&StreamableHttpError<reqwest::Error>> {
    error.error.downcast_ref()
}
