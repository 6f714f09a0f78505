//! One session with a server: its tool list, its calls, and its end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientConfig, ClientRequest, GetExtensions, GetMeta,
    ListToolsRequest, PaginatedRequestParams, ServerResult, SubscriptionFilter,
};
use rmcp::service::{PeerRequestOptions, RequestHandle, RunningService};
use rmcp::{RoleClient, ServiceError};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::error::{ConnectionError, UpstreamError, never_left};
use super::tap::Events;
use super::{UpstreamCall, answer};
use crate::executor::Resident;
use crate::model::Answer;
use crate::model::Secrets;
use crate::model::names::ServerName;
use crate::sys::json::length_within;
use crate::sys::lane::{Lane, Stalled};
use crate::sys::side_runtime::SideRuntime;
use crate::sys::workload::HEAVY_BYTES;

const MAX_TOOLS: usize = 10_000;
const MAX_LISTING_BYTES: usize = 16 << 20;
/// Until a result is measured, this much is taken to be heavy: it could all be small values.
const LIGHT_BYTES: usize = 32 << 10;
const RESUBSCRIBE_AFTER: Duration = Duration::from_secs(5);
/// A process that has closed its output is about to say how it ended, or is stuck.
const EXIT_WAIT: Duration = Duration::from_millis(500);

pub(super) type Client = RunningService<RoleClient, ClientConfig>;

/// With the thread that its tasks run on, if it has one.
pub(super) struct Session(pub(super) Client, pub(super) Option<SideRuntime>);

/// Dropping it ends the session, and the process if there is one.
pub(super) struct Connection {
    server: ServerName,
    client: Client,
    pub(super) events: Arc<Events>,
    peer: Peer,
    secrets: watch::Receiver<Secrets>,
    has_answered: AtomicBool,
    is_adrift: AtomicBool,
    _thread: Option<SideRuntime>,
}

pub(super) enum Peer {
    Process(Box<Resident>),
    Remote,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    tools: Vec<Value>,
    next_cursor: Option<String>,
}

impl Connection {
    pub(super) fn new(
        server: ServerName,
        Session(client, _thread): Session,
        events: Arc<Events>,
        peer: Peer,
        secrets: watch::Receiver<Secrets>,
    ) -> Self {
        let (has_answered, is_adrift) = Default::default();
        Self { server, client, events, peer, secrets, has_answered, is_adrift, _thread }
    }

    /// Each as loose JSON, so that one bad definition does not cost the others.
    pub(super) async fn tools(&self, lane: &Lane) -> Result<Vec<Value>, ConnectionError> {
        let (mut tools, mut bytes, mut cursor) = (Vec::new(), 0, None);
        loop {
            let params = PaginatedRequestParams::default().with_cursor(cursor);
            let result = match self.request(ListToolsRequest::with_param(params).into()).await {
                Ok(result) => result,
                Err(error) => return Err(self.error(&error).await),
            };
            let redacted = self.secrets.borrow().redacted();
            let read = move || {
                let text = serde_json::to_vec(&result).unwrap_or_default();
                let mut page = serde_json::from_slice::<Page>(&text);
                page.iter_mut().flat_map(|it| &mut it.tools).for_each(|it| redacted.mask_value(it));
                (page, text.len())
            };
            let (page, size) = lane.run_in_background(read).await;
            let page =
                page.map_err(|_| "answered tools/list with something other than a list of tools")?;
            tools.extend(page.tools);
            bytes += size;
            if tools.len() > MAX_TOOLS || bytes > MAX_LISTING_BYTES {
                let mib = MAX_LISTING_BYTES >> 20;
                return Err(format!("lists over {MAX_TOOLS} tools or {mib} MiB, the limit").into());
            }
            cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
            if cursor.is_none() {
                return Ok(tools);
            }
        }
    }

    pub(super) async fn call(&self, mut call: UpstreamCall<'_>) -> Result<Answer, UpstreamError> {
        let params = CallToolRequestParams::new(call.tool.to_owned())
            .with_arguments(std::mem::take(&mut call.arguments));
        let mut request = ClientRequest::from(CallToolRequest::new(params));
        request.extensions_mut().insert(call.progress);
        if let Some(traceparent) = call.traceparent {
            request.get_meta_mut().set_traceparent(traceparent);
        }
        if let Peer::Process(process) = &self.peer {
            process.report_to(call.traffic);
        }
        let server = || self.server.clone();
        let result = match self.request(request).await {
            Ok(result) => result,
            Err(ServiceError::McpError(error)) => {
                // This is also how some servers say that they have forgotten the session.
                self.doubt();
                answer::as_result(&error)
            }
            Err(error) => {
                let (server, why) = (server(), self.error(&error).await.summary);
                return Err(if never_left(&error) {
                    UpstreamError::NotSent { server, why }
                } else {
                    UpstreamError::Unanswered { server, why }
                });
            }
        };
        self.has_answered.store(true, Ordering::Relaxed);
        call.workload.add(length_within(&result, LIGHT_BYTES).unwrap_or(HEAVY_BYTES)).await;
        answer::of(result)
            .map_err(|why| UpstreamError::Unanswered { server: server(), why: why.to_owned() })
    }

    /// Has the server checked, by asking it for its tools.
    pub(super) fn doubt(&self) {
        self.events.list_again.notify_one();
    }

    pub(super) fn has_answered(&self) -> bool {
        self.has_answered.load(Ordering::Relaxed)
    }

    pub(super) fn is_closed(&self) -> bool {
        self.events.closed.is_cancelled()
    }

    pub(super) fn is_adrift(&self) -> bool {
        self.is_adrift.load(Ordering::Relaxed)
    }

    /// Closes it to new calls if its process is left in folders that have been replaced.
    pub(super) async fn close_if_adrift(&self) -> Result<(), Stalled> {
        if let Peer::Process(process) = &self.peer
            && process.is_adrift().await?
        {
            self.is_adrift.store(true, Ordering::Relaxed);
            self.events.closed.cancel();
        }
        Ok(())
    }

    /// Waits for the end, and says what it was.
    pub(super) async fn ended(&self) -> ConnectionError {
        self.events.closed.cancelled().await;
        match &self.peer {
            _ if self.is_adrift() => {
                "had its folders, or files beside hidden ones, replaced".into()
            }
            Peer::Process(process) => last_gasp(process).await,
            Peer::Remote => "closed the connection".into(),
        }
    }

    /// A modern server tells of changes to its tools only while this runs. It never returns.
    pub(super) async fn subscribe(&self) -> std::convert::Infallible {
        let can_tell = self.client.peer_info().is_some_and(|server| {
            let tools = server.capabilities.tools.as_ref();
            !server.protocol_version.has_initialize()
                && tools.is_some_and(|tools| tools.list_changed == Some(true))
        });
        if !can_tell {
            return std::future::pending().await;
        }
        loop {
            let mut filter = SubscriptionFilter::new();
            filter.tools_list_changed = Some(true);
            if let Ok(mut subscription) = self.client.listen(filter).await {
                // The list may have changed before now. Later notices are taken by the tap.
                self.doubt();
                while let Ok(Some(_)) = subscription.next().await {}
                self.doubt();
            }
            sleep(RESUBSCRIBE_AFTER).await;
        }
    }

    async fn request(&self, request: ClientRequest) -> Result<ServerResult, ServiceError> {
        let options = PeerRequestOptions::no_options();
        let mut pending = Pending(None);
        let handle = self.client.send_cancellable_request(request, options).await?;
        let result = (&mut pending.0.insert(handle).rx).await;
        pending.0 = None;
        result.unwrap_or(Err(ServiceError::TransportClosed))
    }

    async fn error(&self, error: &ServiceError) -> ConnectionError {
        match (&self.peer, error) {
            (
                Peer::Process(process),
                ServiceError::TransportClosed | ServiceError::TransportSend(_),
            ) => last_gasp(process).await,
            _ => ConnectionError::of_request(error).masked(&self.secrets.borrow()),
        }
    }
}

/// How a process that has hung up came to its end.
pub(super) async fn last_gasp(process: &Resident) -> ConnectionError {
    let Ok(exit) = timeout(EXIT_WAIT, process.exited()).await else {
        return "closed its output".into();
    };
    let hint = process.hint(&exit.last_words).await;
    ConnectionError {
        hint,
        ..ConnectionError::quoting(format!("exited ({})", exit.status), &exit.last_words)
    }
}

/// A request that is cancelled at the server if nobody waits for it any more.
struct Pending(Option<RequestHandle<RoleClient>>);

impl Drop for Pending {
    fn drop(&mut self) {
        if let Some(abandoned) = self.0.take() {
            tokio::spawn(abandoned.cancel(None));
        }
    }
}
