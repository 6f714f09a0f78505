//! Counts the answers that sessions keep for a client to resume, and drops those past the bound.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rmcp::model::RequestId;
use rmcp::transport::streamable_http_server::SessionId;
use rmcp::transport::streamable_http_server::session::local::{LocalSessionHandle, SessionConfig};
use tokio::time::Instant;

use crate::sys::json::length_within;
use crate::sys::workload::Workload;

/// The newest answer is kept whatever its size.
const MAX_KEPT_BYTES_PER_TENANT: usize = 16 << 20;
/// What rmcp keeps for a stream, beside its messages.
const STREAM_BYTES: usize = 16 << 10;
/// As many as a tenant can have waiting, each with an id of a usual length.
const MAX_LOST_PER_TENANT: usize = 1024;
const MAX_LOST_ID_BYTES: usize = 128;

#[derive(Default)]
pub(super) struct Streams {
    pub(super) unanswered: HashMap<SessionId, HashMap<RequestId, RequestStream>>,
    by_tenant: HashMap<String, Answered>,
}

/// The stream on which one request is answered.
pub(super) struct RequestStream {
    pub(super) session: LocalSessionHandle,
    pub(super) number: u64,
    pub(super) workload: Workload,
    pub(super) is_read_to_end: Arc<AtomicBool>,
}

/// The oldest come first.
#[derive(Default)]
struct Answered {
    kept: VecDeque<Kept>,
    /// Those that were dropped although nobody had read them.
    lost: VecDeque<(SessionId, u64, RequestId)>,
}

struct Kept {
    session: LocalSessionHandle,
    number: u64,
    request: Option<RequestId>,
    bytes: usize,
    is_read_to_end: Arc<AtomicBool>,
    since: Instant,
}

impl Streams {
    /// Counts a stream that has had its last message, and makes room for it.
    pub(super) fn finish(&mut self, session: &SessionId, request: &RequestId) {
        let stream = self.unanswered.get_mut(session).and_then(|open| open.remove(request));
        let Some(RequestStream { session, number, workload, is_read_to_end }) = stream else {
            return;
        };
        let answered = self.by_tenant.entry(workload.owner().to_owned()).or_default();
        let bytes = STREAM_BYTES + workload.bytes();
        answered.shrink_to(MAX_KEPT_BYTES_PER_TENANT.saturating_sub(bytes));
        let request = length_within(request, MAX_LOST_ID_BYTES).map(|_| request.clone());
        let since = Instant::now();
        answered.kept.push_back(Kept { session, number, request, bytes, is_read_to_end, since });
    }

    /// The request whose answer on this stream was dropped unread.
    pub(super) fn lost(&self, session: &SessionId, stream: u64) -> Option<RequestId> {
        let mut all = self.by_tenant.values().flat_map(|answered| &answered.lost);
        all.find(|(its, number, _)| *number == stream && its == session).map(|it| it.2.clone())
    }
}

impl Answered {
    fn shrink_to(&mut self, room: usize) {
        let has_lapsed =
            |it: &mut Kept| it.since.elapsed() > SessionConfig::DEFAULT_COMPLETED_CACHE_TTL;
        while self.kept.pop_front_if(has_lapsed).is_some() {}
        let mut total: usize = self.kept.iter().map(|it| it.bytes).sum();
        while total > room {
            // One that went out whole is the least likely to be asked for again.
            let read = self.kept.iter().position(|it| it.is_read_to_end.load(Ordering::Relaxed));
            let Some(surplus) = self.kept.remove(read.unwrap_or(0)) else { break };
            total -= surplus.bytes;
            if let Some(request) = surplus.request.filter(|_| read.is_none()) {
                self.lost.drain(..self.lost.len().saturating_sub(MAX_LOST_PER_TENANT - 1));
                self.lost.push_back((surplus.session.id().clone(), surplus.number, request));
            }
            forget(surplus.session, surplus.number);
        }
    }
}

/// A client that is still reading the stream gets what was already sent to it.
pub(super) fn forget(session: LocalSessionHandle, stream: u64) {
    tokio::spawn(async move { session.close_request_wise_channel(stream).await });
}
