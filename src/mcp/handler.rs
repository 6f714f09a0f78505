//! Answers MCP requests from the gateway.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, DiscoverResult, Implementation,
    InitializeRequestParams, InitializeResult, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio_util::sync::CancellationToken;

use super::{progress, wire};
use crate::catalog::{Shelf, Snapshot};
use crate::executor::Progress;
use crate::gateway::Gateway;
use crate::identity::Caller;
use crate::policy;

/// Clients give up on a slow handshake, so it does not wait out a slow scan.
const HANDSHAKE_WAIT: Duration = Duration::from_secs(2);

pub(super) struct Handler {
    pub(super) gateway: Arc<Gateway>,
    pub(super) caller: Caller,
    /// Ends every call and stream of this handler.
    pub(super) closing: CancellationToken,
}

impl Handler {
    fn shelf(&self) -> Shelf {
        self.gateway.catalog.shelf(&self.caller.seat)
    }

    async fn instructions(&self) -> Option<String> {
        let shelf = self.shelf();
        let snapshot = tokio::time::timeout(HANDSHAKE_WAIT, shelf.settled()).await;
        wire::instructions(&snapshot.unwrap_or_else(|_| shelf.current()))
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
        result.instructions = self.instructions().await;
        Ok(result)
    }

    async fn discover(&self, _: RequestContext<RoleServer>) -> Result<DiscoverResult, ErrorData> {
        let mut info = self.get_info();
        info.instructions = self.instructions().await;
        let versions = ServerHandler::supported_protocol_versions(self).into_owned();
        Ok(DiscoverResult::from_server_info(versions, info).with_cache_scope(CacheScope::Private))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let snapshot = self.closing.run_until_cancelled(self.shelf().settled()).await;
        snapshot.map(|snapshot| wire::tool_list(&snapshot)).ok_or_else(stopping)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default();
        let (progress, reports) = Progress::channel();
        let call = self.gateway.call(&self.caller, &request.name, arguments, progress);
        let call = async { tokio::join!(call, progress::relay(reports, &context)).0 };
        tokio::select! {
            biased;
            () = context.ct.cancelled() => Err(ErrorData::internal_error("Cancelled", None)),
            () = self.closing.cancelled() => Err(stopping()),
            // rmcp sends nothing for a handler that panics, and the client would wait for ever.
            outcome = AssertUnwindSafe(call).catch_unwind() => match outcome {
                Ok(Ok(answer)) => Ok(wire::call_result(answer).into()),
                Ok(Err(unknown)) => Err(ErrorData::invalid_params(unknown.to_string(), None)),
                Err(_) => Err(ErrorData::internal_error("The gateway failed; see its log", None)),
            },
        }
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut changes = ListChanges::from_now(self.shelf());
        tokio::spawn(self.closing.clone().run_until_cancelled_owned(async move {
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
        let mut changes = ListChanges::from_now(self.shelf());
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
            () = self.closing.cancelled() => {}
        }
        Ok(())
    }
}

fn stopping() -> ErrorData {
    ErrorData::internal_error("The gateway is stopping", None)
}

/// The moments at which one caller's own list differs from the one before.
struct ListChanges {
    shelf: Shelf,
    last: Arc<Snapshot>,
}

impl ListChanges {
    fn from_now(shelf: Shelf) -> Self {
        Self { last: shelf.current(), shelf }
    }

    async fn next(&mut self) {
        // No list goes out before the first scan settles, so nothing before it is a change.
        if !self.last.settled {
            self.last = self.shelf.settled().await;
        }
        let differs = |snapshot: &Snapshot| {
            let [old, new] = [&*self.last, snapshot].map(policy::view);
            old.map(|tool| &tool.definition).ne(new.map(|tool| &tool.definition))
        };
        self.last = self.shelf.when(differs).await;
    }
}
