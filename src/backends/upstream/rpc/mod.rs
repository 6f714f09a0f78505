//! JSON-RPC with a server, over a process's pipes or Streamable HTTP.
//!
//! rmcp's client drops a reply that does not fit its types, and so leaves that call waiting. Nor
//! does it say on which call's stream a question came.

#[cfg(any(test, fuzzing))]
mod fuzzing;
mod inbox;
mod message;
mod pipe;
pub(super) mod web;

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::{Map, Value, json};
use tokio::time::Instant;

pub(super) use self::inbox::{Inbox, Party};
pub(super) use self::pipe::Pipe;
use self::web::Web;
use super::error::Failure;
use crate::sys::workload::Workload;

pub(super) const MAX_MESSAGE: usize = 16 << 20;
/// After what may be a damaged reply, how long the true one has to follow.
const STRAY_GRACE: Duration = Duration::from_secs(1);

pub(super) enum Transport {
    Pipe(Pipe),
    Web(Web),
}

pub(super) struct Request<'a> {
    pub(super) method: &'a str,
    pub(super) params: Map<String, Value>,
    /// Those that mirror its arguments.
    pub(super) headers: HeaderMap,
    pub(super) is_modern: bool,
    /// It is not held back beyond this for a server that asks for a pause.
    pub(super) deadline: Instant,
    pub(super) party: Party,
    pub(super) workload: Option<&'a Workload>,
}

impl<'a> Request<'a> {
    pub(super) fn new(method: &'a str, params: Value, deadline: Instant) -> Self {
        let params = if let Value::Object(params) = params { params } else { Map::new() };
        let (headers, party, workload) = Default::default();
        Self { method, params, headers, is_modern: false, deadline, party, workload }
    }

    pub(super) fn set_meta(&mut self, key: &str, value: Value) {
        self.params.entry("_meta").or_insert(Value::Null)[key] = value;
    }

    fn encode(&mut self, id: u64) -> Vec<u8> {
        if self.party.progress.is_some() {
            self.set_meta("progressToken", id.into());
        }
        let mut message = json!({ "jsonrpc": "2.0", "id": id, "method": self.method });
        message["params"] = std::mem::take(&mut self.params).into();
        line(&message)
    }
}

impl Transport {
    /// Dropping the future asks the server to stop.
    pub(super) async fn request(&self, request: Request<'_>) -> Result<Value, Failure> {
        match self {
            Self::Pipe(pipe) => pipe.request(request).await,
            Self::Web(web) => web.request(request).await,
        }
    }

    /// Nothing depends on how the server takes it.
    pub(super) async fn notify(&self, method: &str) {
        let notice = line(&json!({ "jsonrpc": "2.0", "method": method }));
        match self {
            Self::Pipe(pipe) => pipe.notify(notice),
            Self::Web(web) => web.notify(notice).await,
        }
    }

    pub(super) fn inbox(&self) -> &Arc<Inbox> {
        match self {
            Self::Pipe(pipe) => pipe.inbox(),
            Self::Web(web) => web.inbox(),
        }
    }
}

fn line(message: &Value) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    line
}

fn cancellation(id: u64) -> Vec<u8> {
    let params = json!({ "requestId": id });
    line(&json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params }))
}
