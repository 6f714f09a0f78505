//! Counts the answers that sessions keep for a client to resume, and drops those past the bound.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use rmcp::ErrorData;
use rmcp::model::{RequestId, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_server::SessionId;
use rmcp::transport::streamable_http_server::session::ServerSseMessage;
use rmcp::transport::streamable_http_server::session::local::{LocalSessionHandle, SessionConfig};
use tokio::time::Instant;

use super::sent::{EventId, Sent};
use crate::sys::json::length_within;
use crate::sys::workload::{HEAVY_BYTES, Workload};

/// The newest answer is kept whatever its size.
const MAX_KEPT_BYTES_PER_TENANT: usize = 16 << 20;
/// Of large answers that went out whole. More are kept for [`RESUMING_TIME`].
const MAX_LARGE_READ_PER_TENANT: usize = 2;
/// What went out whole may have got no further than a socket's buffer. Clients retry every 3 s.
const RESUMING_TIME: Duration = Duration::from_secs(10);
/// The most that is kept for a stream, beside its answer.
const STREAM_BYTES: usize = 16 << 10;
/// As many as a tenant can have waiting, each with an id of a usual length.
const MAX_LOST_PER_TENANT: usize = 1024;
const MAX_LOST_ID_BYTES: usize = 128;

#[derive(Default)]
pub(super) struct Streams {
    by_session: HashMap<SessionId, Unanswered>,
    by_tenant: HashMap<String, Answered>,
}

#[derive(Default)]
struct Unanswered {
    streams: HashMap<RequestId, RequestStream>,
    /// Known from its first answer on.
    tenant: Option<String>,
}

/// The stream on which one request is answered.
pub(super) struct RequestStream {
    pub(super) session: LocalSessionHandle,
    pub(super) number: u64,
    pub(super) workload: Workload,
    pub(super) sent: Sent,
}

/// The oldest come first.
#[derive(Default)]
struct Answered {
    kept: VecDeque<Kept>,
    lost: VecDeque<Lost>,
}

/// An answer that was dropped early. A client that resumed it would otherwise wait for ever.
struct Lost {
    session: SessionId,
    number: u64,
    request: RequestId,
    /// Only one that went out whole lapses.
    sent_at: Option<Instant>,
}

struct Kept {
    session: LocalSessionHandle,
    number: u64,
    request: Option<RequestId>,
    bytes: usize,
    sent: Sent,
    since: Instant,
}

impl Streams {
    pub(super) fn open_session(&mut self, session: SessionId) {
        self.by_session.insert(session, Unanswered::default());
    }

    pub(super) fn close_session(&mut self, session: &SessionId) {
        let tenant = self.by_session.remove(session).and_then(|it| it.tenant);
        if let Some(answered) = tenant.and_then(|it| self.by_tenant.get_mut(&it)) {
            answered.kept.retain(|it| it.session.id() != session);
            answered.lost.retain(|it| it.session != *session);
        }
    }

    /// An id that is used twice has one answer, which goes to the later stream.
    pub(super) fn begin(&mut self, request: RequestId, stream: RequestStream) {
        let open = self.by_session.get_mut(stream.session.id());
        if let Some(earlier) = open.and_then(|it| it.streams.insert(request, stream)) {
            forget(earlier.session, earlier.number);
        }
    }

    /// Each record is small, but would keep a page of the heap from being given back.
    pub(super) fn drop_lapsed(&mut self) {
        self.by_tenant.retain(|_, answered| {
            answered.drop_lapsed();
            answered.lost.retain(|it| !it.sent_at.is_some_and(has_lapsed));
            !(answered.kept.is_empty() && answered.lost.is_empty())
        });
    }

    /// Counts a stream that has had its last message, and makes room for it.
    pub(super) fn finish(&mut self, session: &SessionId, request: &RequestId) {
        let Some(open) = self.by_session.get_mut(session) else { return };
        let Some(stream) = open.streams.remove(request) else { return };
        let RequestStream { session, number, workload, sent } = stream;
        let tenant = open.tenant.get_or_insert_with(|| workload.owner().to_owned());
        let answered = self.by_tenant.entry(tenant.clone()).or_default();
        let bytes = STREAM_BYTES + workload.bytes();
        answered.shrink_to(MAX_KEPT_BYTES_PER_TENANT.saturating_sub(bytes));
        let request = length_within(request, MAX_LOST_ID_BYTES).map(|_| request.clone());
        let since = Instant::now();
        answered.kept.push_back(Kept { session, number, request, bytes, sent, since });
    }

    /// What a client has missed of an answered stream, unless rmcp has that or nobody does.
    pub(super) fn replay(
        &self,
        session: &SessionId,
        last_seen: EventId,
    ) -> Option<Vec<ServerSseMessage>> {
        let answered = self.by_tenant.get(self.by_session.get(session)?.tenant.as_ref()?)?;
        let is_it = |its: &SessionId, stream: u64| stream == last_seen.stream && its == session;
        if let Some(kept) = answered.kept.iter().find(|it| is_it(it.session.id(), it.number)) {
            return kept.sent.after(last_seen);
        }
        let lost = answered.lost.iter().find(|it| is_it(&it.session, it.number))?;
        let why = "The request was carried out, but its answer was dropped to make room for others";
        let error = ErrorData::internal_error(why, None);
        let error = ServerJsonRpcMessage::error(error, Some(lost.request.clone()));
        Some(vec![ServerSseMessage::from_message(error)])
    }
}

impl Answered {
    fn drop_lapsed(&mut self) {
        while self.kept.pop_front_if(|it| has_lapsed(it.since)).is_some() {}
    }

    fn drop_older_large(&mut self) {
        let is_large_and_read = |it: &Kept| it.bytes >= HEAVY_BYTES && it.sent.is_read_to_end();
        let all = self.kept.iter().enumerate().rev().filter(|(_, it)| is_large_and_read(it));
        let older = all.skip(MAX_LARGE_READ_PER_TENANT);
        let older = older.filter(|(_, it)| it.since.elapsed() > RESUMING_TIME);
        for at in Vec::from_iter(older.map(|(at, _)| at)) {
            self.drop_early(at);
        }
    }

    fn shrink_to(&mut self, room: usize) {
        self.drop_lapsed();
        self.drop_older_large();
        let mut total: usize = self.kept.iter().map(|it| it.bytes).sum();
        while total > room {
            // One that went out whole is the least likely to be asked for again.
            let read = self.kept.iter().position(|it| it.sent.is_read_to_end());
            let Some(bytes) = self.drop_early(read.unwrap_or(0)) else { break };
            total -= bytes;
        }
    }

    /// Gives the bytes that this frees.
    fn drop_early(&mut self, at: usize) -> Option<usize> {
        let Kept { session, number, request, bytes, sent, since } = self.kept.remove(at)?;
        if let Some(request) = request {
            let sent_at = sent.is_read_to_end().then_some(since);
            self.lost.push_back(Lost { session: session.id().clone(), number, request, sent_at });
        }
        if self.lost.len() > MAX_LOST_PER_TENANT {
            let read = self.lost.iter().position(|it| it.sent_at.is_some());
            self.lost.remove(read.unwrap_or(0));
        }
        forget(session, number);
        Some(bytes)
    }
}

fn has_lapsed(since: Instant) -> bool {
    since.elapsed() > SessionConfig::DEFAULT_COMPLETED_CACHE_TTL
}

/// A client that is still reading the stream gets what was already sent to it.
pub(super) fn forget(session: LocalSessionHandle, stream: u64) {
    tokio::spawn(async move { session.close_request_wise_channel(stream).await });
}
