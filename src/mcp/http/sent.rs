//! What has gone out on a request's stream, kept for a client that did not get all of it.
//!
//! rmcp's own record of a stream is four times as large as a short answer, and a busy gateway has
//! thousands. So once the answer has gone out, this takes its place.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use rmcp::model::JsonRpcMessage;
use rmcp::transport::streamable_http_server::session::ServerSseMessage;
use rmcp::transport::streamable_http_server::session::local::SessionConfig;

/// An event's id, which is written `INDEX/STREAM`.
#[derive(Clone, Copy)]
pub(super) struct EventId {
    index: usize,
    pub(super) stream: u64,
}

impl EventId {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (index, stream) = text.split_once('/')?;
        Some(Self { index: index.parse().ok()?, stream: stream.parse().ok()? })
    }
}

/// Set when the stream has been read to its end, and empty if that was not an answer.
#[derive(Clone, Default)]
pub(super) struct Sent(Arc<OnceLock<Box<[ServerSseMessage]>>>);

impl Sent {
    pub(super) fn is_read_to_end(&self) -> bool {
        self.0.get().is_some()
    }

    /// `None` while rmcp has the record.
    pub(super) fn after(&self, last_seen: EventId) -> Option<Vec<ServerSseMessage>> {
        let events = self.0.get().filter(|events| !events.is_empty())?;
        let is_later = |event: &&ServerSseMessage| {
            let id = event.event_id.as_deref().and_then(EventId::parse);
            id.is_some_and(|id| id.index > last_seen.index)
        };
        Some(events.iter().filter(is_later).cloned().collect())
    }
}

/// Fills a [`Sent`] as its stream is read.
#[derive(Default)]
pub(super) struct Recorder {
    pub(super) sent: Sent,
    latest: VecDeque<ServerSseMessage>,
}

impl Recorder {
    pub(super) fn note(&mut self, event: &ServerSseMessage) {
        if self.latest.len() == SessionConfig::DEFAULT_CHANNEL_CAPACITY {
            self.latest.pop_front();
        }
        self.latest.extend(event.message.is_some().then(|| event.clone()));
    }

    /// Says whether rmcp's record can go. A stream also ends on being cancelled, or resumed elsewhere.
    pub(super) fn end(&mut self) -> bool {
        let last = self.latest.back().and_then(|event| event.message.as_deref());
        let is_answer =
            matches!(last, Some(JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_)));
        let events = self.latest.drain(..).filter(|_| is_answer).collect();
        self.sent.0.set(events).is_ok() && is_answer
    }
}
