//! What goes wrong with a server, in words for its callers and for the operator.

use std::time::Duration;

use serde_json::Value;

use super::rpc::MAX_MESSAGE;
use crate::model::Secrets;
use crate::model::names::ServerName;

/// How much of a server's own words is quoted.
const MAX_QUOTE: usize = 400;

/// Why a call got no answer.
#[derive(Debug, thiserror::Error)]
pub(crate) enum UpstreamError {
    #[error("its server `{server}` {why}")]
    NotSent { server: ServerName, why: String },
    #[error("timed out after {} s, and its server was asked to stop", .0.as_secs_f64())]
    TimedOut(Duration),
    #[error("got no answer: its server `{server}` {why}")]
    Unanswered { server: ServerName, why: String },
    /// The server has no such resource.
    #[error("its server does not have it")]
    Absent,
}

/// Why one request got no result.
pub(super) enum Failure {
    Refused(RpcError),
    Broken(ConnectionError),
}

pub(super) struct RpcError {
    pub(super) code: i64,
    pub(super) message: String,
    pub(super) data: Value,
}

/// Why a server cannot be used.
#[derive(Debug, Clone)]
pub(super) struct ConnectionError {
    pub(super) kind: Kind,
    /// Continues the words "the server".
    pub(super) summary: String,
    /// For the operator alone: what a server says as it fails may hold its secrets.
    pub(super) words: String,
    pub(super) hint: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// The request cannot have run, as with the four below.
    NotSent,
    /// The server no longer has the session.
    Forgotten,
    /// It has asked for a pause.
    Busy,
    SignedOut,
    /// It takes no such request from the gateway.
    Forbidden,
    /// It answered, but not in MCP.
    Garbled,
    /// The connection or the process ended.
    Lost,
}

impl RpcError {
    pub(super) const NO_SUCH_METHOD: i64 = -32601;
    const INVALID_PARAMS: i64 = -32602;
    const NO_SUCH_RESOURCE: i64 = -32002;
    pub(super) const UNSUPPORTED_VERSION: i64 = -32022;

    /// Of a resource. SDKs differ on the code, and give the modern one for other faults too.
    pub(super) fn says_absent(&self) -> bool {
        let words = ["not found", "unknown resource", "no such", "not exist"];
        self.code == Self::NO_SUCH_RESOURCE
            || self.code == Self::INVALID_PARAMS && self.data["uri"].is_string()
            || words.iter().any(|it| self.says(it)) && self.code != Self::NO_SUCH_METHOD
    }

    pub(super) fn says(&self, words: &str) -> bool {
        self.message.to_lowercase().contains(words)
    }

    pub(super) fn of(mut error: Value) -> Self {
        let message = error["message"].as_str().or(error.as_str()).map(str::to_owned);
        Self {
            code: error["code"].as_i64().unwrap_or_default(),
            message: message.unwrap_or_else(|| error.to_string()),
            data: error.get_mut("data").map(Value::take).unwrap_or_default(),
        }
    }
}

impl Kind {
    pub(super) fn saying(self, summary: impl Into<String>) -> ConnectionError {
        ConnectionError { kind: self, summary: summary.into(), words: String::new(), hint: None }
    }

    pub(super) fn may_have_run(self) -> bool {
        matches!(self, Self::Garbled | Self::Lost)
    }
}

impl From<ConnectionError> for Failure {
    fn from(error: ConnectionError) -> Self {
        Self::Broken(error)
    }
}

impl From<Failure> for ConnectionError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(it) => Kind::Garbled.saying("refused a request").quoting(&it.message),
            Failure::Broken(error) => error,
        }
    }
}

impl ConnectionError {
    pub(super) fn not_mcp() -> Self {
        Kind::Garbled.saying("sent an answer that is not MCP")
    }

    pub(super) fn too_large() -> Self {
        Kind::Garbled.saying(format!("sent a message over the limit of {} MiB", MAX_MESSAGE >> 20))
    }

    pub(super) fn quoting(self, words: &str) -> Self {
        Self { words: words.trim().to_owned(), ..self }
    }

    /// An error page may quote the request's headers, and a program its variables.
    pub(super) fn in_full(&self, secrets: &Secrets) -> String {
        let Self { summary, words, hint, .. } = self;
        let words = secrets.mask(words);
        let end = &words[words.ceil_char_boundary(words.len().saturating_sub(MAX_QUOTE))..];
        let mut text = secrets.mask(summary);
        text.extend((!end.is_empty()).then(|| format!(", saying {end:?}")));
        text.extend(hint.as_ref().map(|hint| format!(". {hint}")));
        text
    }

    pub(super) fn of_call(self, server: &ServerName) -> UpstreamError {
        let (server, why) = (server.clone(), self.summary);
        match self.kind.may_have_run() {
            true => UpstreamError::Unanswered { server, why },
            false => UpstreamError::NotSent { server, why },
        }
    }
}
