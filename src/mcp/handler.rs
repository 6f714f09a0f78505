//! Answers MCP requests from the gateway.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::http::request::Parts;
use futures_util::FutureExt;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, DiscoverResult, Extensions,
    Implementation, InitializeRequestParams, InitializeResult, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::list_changes::ListChanges;
use super::{elicitation, progress, wire};
use crate::catalog::Stage;
use crate::gateway::{Gateway, Reply, Request};
use crate::identity::{AuthError, Caller, Credential};
use crate::model::{Progress, Traceparent};
use crate::sys::lane::Stalled;
use crate::sys::workload::Workload;

/// Clients give up on a slow handshake, so it does not wait out a slow scan.
const HANDSHAKE_WAIT: Duration = Duration::from_secs(2);

/// The caller of one request.
#[derive(Clone)]
pub(super) struct Identified {
    pub(super) caller: Arc<Caller>,
    pub(super) credential: Arc<Credential>,
}

/// The one client on standard input.
pub(super) struct StdioClient {
    pub(super) credential: Arc<Credential>,
    pub(super) is_backed_up: watch::Receiver<bool>,
}

/// The two steps of stopping.
#[derive(Clone)]
pub(super) struct Ending {
    /// Ends the streams that only listen, which would otherwise stay for ever.
    pub(super) streams: CancellationToken,
    /// Ends the calls, and the streams too.
    pub(super) calls: CancellationToken,
}

impl Ending {
    pub(super) fn new() -> Self {
        let calls = CancellationToken::new();
        Self { streams: calls.child_token(), calls }
    }
}

/// Serves one connection on stdio, or one session or request on HTTP.
pub(super) struct Handler {
    gateway: Arc<Gateway>,
    /// `None` on HTTP, where each request arrives already [`Identified`].
    stdio: Option<StdioClient>,
    ending: Ending,
    is_notifying: AtomicBool,
    _end_own_streams: DropGuard,
}

impl Handler {
    pub(super) fn new(gateway: Arc<Gateway>, stdio: Option<StdioClient>, ending: &Ending) -> Self {
        let ending = Ending { streams: ending.streams.child_token(), calls: ending.calls.clone() };
        Self {
            gateway,
            stdio,
            is_notifying: false.into(),
            _end_own_streams: ending.streams.clone().drop_guard(),
            ending,
        }
    }

    async fn identify(&self, request: &Extensions) -> Result<Identified, ErrorData> {
        let Some(credential) = self.stdio.as_ref().map(|it| it.credential.clone()) else {
            let identified = request.get::<Parts>().and_then(|parts| parts.extensions.get());
            return identified
                .cloned()
                .ok_or_else(|| ErrorData::invalid_request("No caller", None));
        };
        let caller = self.gateway.identify(&credential).await;
        Ok(Identified { caller: caller.map_err(refused)?, credential })
    }

    async fn call(
        &self,
        Identified { caller, credential }: &Identified,
        call: CallToolRequestParams,
        progress: mpsc::Sender<Progress>,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let has_session = self.stdio.is_some() || self.gateway.catalog.config().http.sessions;
        let approval = elicitation::approval(&call, context, has_session);
        let mut request = Request {
            caller: caller.clone(),
            credential: credential.clone(),
            tool: call.name.into_owned(),
            traceparent: traceparent(context),
            approval,
            progress,
            workload: workload(&context.extensions, caller),
            is_backed_up: self.stdio.as_ref().map(|it| it.is_backed_up.clone()),
        };
        let mut arguments = call.arguments.unwrap_or_default();
        loop {
            match self.gateway.call(request.clone(), arguments).await {
                Reply::Answer(answer) => {
                    return Ok(request
                        .workload
                        .carry(async { wire::call_result(answer) })
                        .await
                        .into());
                }
                Reply::Unknown(unknown) => {
                    return Err(ErrorData::invalid_params(unknown.to_string(), None));
                }
                Reply::Ask(question) if elicitation::is_modern(context) => {
                    return Ok(elicitation::input_required(question).into());
                }
                Reply::Ask(mut question) => {
                    arguments = std::mem::take(&mut question.arguments);
                    request.approval = Box::pin(elicitation::ask(question, context)).await;
                    // A person can take long enough for the token to be revoked.
                    self.gateway.identify(credential).await.map_err(refused)?;
                }
            }
        }
    }

    async fn instructions(&self, request: &Extensions) -> Result<Option<String>, ErrorData> {
        let Identified { caller, .. } = self.identify(request).await?;
        let handle = self.gateway.snapshots(&caller);
        let scanned = handle.when(|snapshot| snapshot.stage >= Stage::Scanned);
        let snapshot = tokio::time::timeout(HANDSHAKE_WAIT, scanned).await;
        Ok(wire::instructions(&caller, &snapshot.unwrap_or_else(|_| handle.so_far())))
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> InitializeResult {
        let capabilities = ServerCapabilities::builder().enable_tools().enable_tool_list_changed();
        InitializeResult::new(capabilities.build())
            .with_server_info(Implementation::new("rappmcp", env!("CARGO_PKG_VERSION")))
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        let mut result = self.negotiate_initialize(&request)?;
        context.peer.set_peer_info(request);
        result.instructions = self.instructions(&context.extensions).await?;
        Ok(result)
    }

    async fn discover(
        &self,
        context: RequestContext<RoleServer>,
    ) -> Result<DiscoverResult, ErrorData> {
        let mut info = self.get_info();
        info.instructions = self.instructions(&context.extensions).await?;
        let versions = ServerHandler::supported_protocol_versions(self).into_owned();
        Ok(DiscoverResult::from_server_info(versions, info).with_cache_scope(CacheScope::Private))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let Identified { caller, .. } = self.identify(&context.extensions).await?;
        let handle = self.gateway.snapshots(&caller);
        let snapshot = self.ending.calls.run_until_cancelled(handle.settled()).await;
        let snapshot = snapshot.ok_or_else(stopping)?.map_err(stalled)?;
        let workload = workload(&context.extensions, &caller);
        workload.add(snapshot.tools().iter().map(|tool| tool.listed_bytes).sum()).await;
        Ok(workload.carry(async move { wire::tool_list(&caller, &snapshot) }).await)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let identified = self.identify(&context.extensions).await?;
        let (progress, reports) = Progress::channel();
        let call = self.call(&identified, request, progress, &context);
        let call = async { tokio::join!(call, progress::relay(reports, &context)).0 };
        tokio::select! {
            biased;
            () = context.ct.cancelled() => Err(ErrorData::internal_error("Cancelled", None)),
            () = self.ending.calls.cancelled() => Err(stopping()),
            // rmcp sends nothing for a handler that panics, and the client would wait for ever.
            outcome = AssertUnwindSafe(call).catch_unwind() => {
                outcome.unwrap_or_else(|_| Err(ErrorData::internal_error("The gateway failed; see its log", None)))
            }
        }
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let Ok(Identified { caller, .. }) = self.identify(&context.extensions).await else {
            return;
        };
        if self.is_notifying.swap(true, Ordering::Relaxed) {
            return;
        }
        let mut changes = ListChanges::from_now(&self.gateway, caller).await;
        tokio::spawn(self.ending.streams.clone().run_until_cancelled_owned(async move {
            changes.next().await;
            while context.peer.notify_tool_list_changed().await.is_ok() {
                changes.next().await;
            }
        }));
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        let mut filter = SubscriptionFilter::new();
        filter.tools_list_changed = Some(true);
        Some(filter)
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let Identified { caller, credential } =
            self.identify(&context.request_context().extensions).await?;
        let mut changes = ListChanges::from_now(&self.gateway, caller).await;
        let notify = async {
            // The acknowledgement has already gone out, and a change just then would be lost.
            while context.sink().notify_tool_list_changed().await.is_ok() {
                changes.next().await;
            }
            // The client asked only for other notices.
            std::future::pending().await
        };
        tokio::select! {
            () = notify => {}
            () = context.cancelled() => {}
            () = self.gateway.lapsed(&credential) => {}
            () = self.ending.streams.cancelled() => {}
        }
        Ok(())
    }
}

fn refused(why: AuthError) -> ErrorData {
    ErrorData::invalid_request(why.to_string(), None)
}

fn stalled(why: Stalled) -> ErrorData {
    ErrorData::internal_error(format!("The role's tools cannot be listed: {why}"), None)
}

/// As the transport weighed the request.
fn workload(request: &Extensions, caller: &Caller) -> Workload {
    let weighed = request.get().or_else(|| request.get::<Parts>()?.extensions.get());
    weighed.cloned().unwrap_or_else(|| Workload::new(caller.tenant_role.tenant.as_str(), 0))
}

fn stopping() -> ErrorData {
    ErrorData::internal_error("The gateway is stopping", None)
}

fn traceparent(context: &RequestContext<RoleServer>) -> Option<Traceparent> {
    let in_header = || context.extensions.get::<Parts>()?.headers.get("traceparent")?.to_str().ok();
    Traceparent::parse(context.meta.get_traceparent().or_else(in_header)?)
}
