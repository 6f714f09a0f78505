//! An older server's session, and what is sent and received within it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, StatusCode};
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::events::{Events, Resumption};
use super::link::Link;
use crate::backends::upstream::error::{ConnectionError, Failure};
use crate::backends::upstream::rpc::message::{self, Message};
use crate::backends::upstream::rpc::{Inbox, STRAY_GRACE};
use crate::sys::json::Size;
use crate::sys::workload::Workload;

pub(super) const SESSION: &str = "mcp-session-id";
pub(super) const VERSION: &str = "mcp-protocol-version";
/// For a notice, a reply to the server, or a goodbye.
const ERRAND_LIMIT: Duration = Duration::from_secs(5);
const LONGEST_LISTENING_PAUSE: Duration = Duration::from_secs(30);

pub(super) struct Session {
    pub(super) link: Arc<Link>,
    pub(super) inbox: Arc<Inbox>,
    pub(super) id: OnceLock<HeaderValue>,
    /// The one that an older server has agreed to.
    pub(super) version: OnceLock<HeaderValue>,
}

impl Session {
    pub(super) fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        for (name, value) in [(SESSION, self.id.get()), (VERSION, self.version.get())] {
            value.map(|value| headers.insert(name, value.clone()));
        }
        headers
    }

    pub(super) async fn post(&self, message: Vec<u8>) {
        self.errand(Method::POST, with_types(self.headers()), message).await;
    }

    pub(super) async fn errand(&self, method: Method, headers: HeaderMap, body: Vec<u8>) {
        let sent = self.link.send(method, headers, body, Instant::now() + ERRAND_LIMIT);
        let _ = timeout(ERRAND_LIMIT, async { sent.await?.body().await }).await;
    }

    /// `None` if the server offers none.
    pub(super) async fn open_stream(
        &self,
        from: Resumption,
        deadline: Instant,
    ) -> Result<Option<Events>, ConnectionError> {
        let mut headers = self.headers();
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        from.last_id.clone().map(|id| headers.insert("last-event-id", id));
        let response = self.link.send(Method::GET, headers, Vec::new(), deadline).await?;
        if response.status().is_server_error() || response.status() == StatusCode::TOO_MANY_REQUESTS
        {
            return Err(ConnectionError::not_mcp());
        }
        Ok((response.status().is_success() && response.is_stream())
            .then(|| Events::of(response).after(from)))
    }

    pub(super) async fn listen(self: Arc<Self>, begun: oneshot::Sender<()>) {
        let (mut begun, mut from, mut backoff) =
            (Some(begun), Resumption::default(), Duration::ZERO);
        loop {
            let (opened, since) =
                (self.open_stream(from.clone(), Instant::now()).await, Instant::now());
            // What was sent meanwhile is lost, and so may the session be.
            if begun.take().is_none() {
                self.inbox.list_again.notify_one();
            }
            match opened {
                Ok(None) => return,
                Ok(Some(mut events)) => {
                    while let Ok(Some(data)) = events.next().await {
                        self.take(data, None, None).await;
                    }
                    from = events.resumption();
                }
                Err(_) => {}
            }
            backoff = match since.elapsed() > LONGEST_LISTENING_PAUSE {
                true => from.pause,
                false => {
                    (2 * backoff).max(from.pause).max(STRAY_GRACE).min(LONGEST_LISTENING_PAUSE)
                }
            };
            sleep(backoff).await;
        }
    }

    /// Deals with all but the replies. `on` is the request that `bytes` came for.
    pub(super) async fn take(
        self: &Arc<Self>,
        bytes: Vec<u8>,
        on: Option<u64>,
        workload: Option<&Workload>,
    ) -> Vec<(Option<u64>, Result<Value, Failure>)> {
        let messages = match workload {
            Some(workload) => {
                workload.add(Size::at_most(&bytes).parsed()).await;
                message::decode(&bytes)
            }
            None => message::decode_for(self.inbox.tenant.as_str(), bytes).await,
        };
        let mut replies = Vec::new();
        for message in messages {
            match message {
                Message::Reply { id, outcome } => replies.push((id, outcome)),
                Message::Notice { method, params } => self.inbox.take_notice(&method, &params, on),
                Message::Request { id, method, params } => {
                    let session = self.clone();
                    let send = async move |reply| session.post(reply).await;
                    self.inbox.take_request((id, method, params), on, send);
                }
            }
        }
        // Lets other tasks run during a flood.
        tokio::task::coop::consume_budget().await;
        replies
    }
}

pub(super) fn with_types(mut headers: HeaderMap) -> HeaderMap {
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers
}
