//! Answers MCP requests from the gateway.

mod calling;
mod listing;
mod subscriptions;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use axum::http::request::Parts;
use futures_util::future::join;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CompleteRequestParams, CompleteResult,
    DiscoverResult, Extensions, GetPromptRequestParams, GetPromptResponse, Implementation,
    InitializeRequestParams, InitializeResult, ListPromptsResult, ListResourceTemplatesResult,
    ListResourcesResult, ListToolsResult, PaginatedRequestParams, ReadResourceRequestParams,
    ReadResourceResponse, Reference, SubscribeRequestParams, SubscriptionFilter,
    UnsubscribeRequestParams,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::calling::Incoming;
use self::listing::{listed_bytes, resource_bytes, takes_branches};
use self::subscriptions::{Followed, MAX_FOLLOWED};
use super::list_changes::ListChanges;
use super::wire;
use crate::gateway::Gateway;
use crate::identity::{AuthError, Caller, Credential};
use crate::model::{Method, Offer};
use crate::sys::workload::Workload;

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
    /// Tells its client from others, once one of its calls may be asked a question.
    id: OnceLock<Arc<str>>,
    followed: Followed,
    is_notifying: AtomicBool,
    _end_own_streams: DropGuard,
}

impl Handler {
    pub(super) fn new(gateway: Arc<Gateway>, stdio: Option<StdioClient>, ending: &Ending) -> Self {
        let ending = Ending { streams: ending.streams.child_token(), calls: ending.calls.clone() };
        Self {
            gateway,
            stdio,
            id: OnceLock::new(),
            followed: Followed::default(),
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
        if let Err(why) = &caller {
            Box::pin(self.gateway.record_refusal(&credential, why)).await;
        }
        Ok(Identified { caller: caller.map_err(refused)?, credential })
    }
}

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

impl ServerHandler for Handler {
    fn get_info(&self) -> InitializeResult {
        InitializeResult::new(wire::capabilities(true, true))
            .with_server_info(Implementation::new("rappmcp", env!("CARGO_PKG_VERSION")))
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        let mut result = self.negotiate_initialize(&request)?;
        context.peer.set_peer_info(request);
        self.introduce(&mut result, &context.extensions).await?;
        Ok(result)
    }

    async fn discover(&self, context: Context) -> Result<DiscoverResult, ErrorData> {
        let mut info = self.get_info();
        self.introduce(&mut info, &context.extensions).await?;
        let versions = ServerHandler::supported_protocol_versions(self).into_owned();
        Ok(DiscoverResult::from_server_info(versions, info).with_cache_scope(CacheScope::Private))
    }

    async fn list_tools(&self, _: Page, context: Context) -> Result<ListToolsResult, ErrorData> {
        let takes_branches = takes_branches(&context);
        let make =
            move |caller: &_, snapshot: &_| wire::tool_list(caller, snapshot, takes_branches);
        self.list(&context.extensions, |it| listed_bytes(it.tools()), make).await
    }

    async fn list_prompts(
        &self,
        _: Page,
        context: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        self.list(&context.extensions, |it| listed_bytes(&it.library.prompts), wire::prompt_list)
            .await
    }

    async fn list_resources(
        &self,
        _: Page,
        context: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        self.list(&context.extensions, resource_bytes, wire::resource_list).await
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        context: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        self.list(&context.extensions, resource_bytes, wire::template_list).await
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let CallToolRequestParams { name, arguments, input_responses, request_state, .. } = call;
        let incoming = Incoming::new(Method::CallTool, name.into_owned(), arguments);
        let incoming = incoming.answering(request_state, input_responses);
        self.perform(incoming, &context, |answer, _| Ok(wire::call_result(answer).into())).await
    }

    async fn get_prompt(
        &self,
        get: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        let incoming = Incoming::new(Method::GetPrompt, get.name, get.arguments);
        let incoming = incoming.answering(get.request_state, get.input_responses);
        self.perform(incoming, &context, |answer, _| wire::prompt(answer).map(Into::into)).await
    }

    async fn read_resource(
        &self,
        read: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let incoming = Incoming::new(Method::ReadResource, read.uri, None);
        let incoming = incoming.answering(read.request_state, read.input_responses);
        self.perform(incoming, &context, |answer, uri| wire::resource(answer, uri).map(Into::into))
            .await
    }

    async fn complete(
        &self,
        asked: CompleteRequestParams,
        context: Context,
    ) -> Result<CompleteResult, ErrorData> {
        let (offer, name) = match asked.r#ref {
            Reference::Prompt(prompt) => (Offer::Prompt, prompt.name),
            Reference::Resource(template) => (Offer::Resource, template.uri),
            _ => return Err(ErrorData::invalid_params("Unknown kind of reference", None)),
        };
        let others = asked.context.and_then(|it| it.arguments).into_iter().flatten();
        let arguments = others.chain([(asked.argument.name.clone(), asked.argument.value)]);
        let arguments = arguments.map(|(name, value)| (name, value.into())).collect();
        let incoming =
            Incoming::new(Method::Complete(offer, asked.argument.name), name, Some(arguments));
        self.perform(incoming, &context, |answer, _| wire::completion(answer)).await
    }

    async fn subscribe(
        &self,
        asked: SubscribeRequestParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        self.unless_stopped(&context, self.follow(asked.uri, &context)).await
    }

    async fn unsubscribe(
        &self,
        asked: UnsubscribeRequestParams,
        _: Context,
    ) -> Result<(), ErrorData> {
        self.followed.end(&asked.uri);
        Ok(())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let Ok(Identified { caller, .. }) = self.identify(&context.extensions).await else {
            return;
        };
        if !self.is_notifying.swap(true, Ordering::Relaxed) {
            let changes = ListChanges::from_now(&self.gateway, caller).await;
            tokio::spawn(
                self.ending.streams.clone().run_until_cancelled_owned(changes.tell(context.peer)),
            );
        }
    }

    fn accepted_subscription_filter(
        &self,
        asked: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        let mut filter = asked.clone();
        filter.resource_subscriptions.iter_mut().for_each(|uris| uris.truncate(MAX_FOLLOWED));
        Some(filter)
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let identified = self.identify(&context.request_context().extensions).await?;
        let changes = ListChanges::from_now(&self.gateway, identified.caller.clone()).await;
        tokio::select! {
            _ = join(changes.pour_into(context.sink()), self.pour_updates(&identified, context.sink())) => {}
            () = context.cancelled() => {}
            _ = self.gateway.lapsed(&identified.credential) => {}
            () = self.ending.streams.cancelled() => {}
        }
        Ok(())
    }
}

fn refused(why: AuthError) -> ErrorData {
    ErrorData::invalid_request(why.to_string(), None)
}

/// As the transport weighed the request.
fn workload(request: &Extensions, caller: &Caller) -> Workload {
    let weighed = request.get().or_else(|| request.get::<Parts>()?.extensions.get());
    weighed.cloned().unwrap_or_else(|| Workload::new(caller.tenant_role.tenant.as_str(), 0))
}

fn stopping() -> ErrorData {
    ErrorData::internal_error("The gateway is stopping", None)
}
