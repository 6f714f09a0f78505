//! Streamable HTTP: one listener for every tenant and role.

mod bearer;
mod endpoint;
mod exchange;
mod keep_alive;
mod listener;
mod metadata;
mod origin;
mod replay;
mod sent;
mod sessions;
mod sign_in;
mod streams;

use std::io;
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::{Json, Router, middleware};
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::listener::Listener;
use self::replay::BoundedSessions;
use self::sessions::Sessions;
use super::budget::Budgets;
use super::handler::{Ending, Handler};
use crate::admin;
use crate::backends::upstream::oauth::{CALLBACK_PATH, DOCUMENT_PATH, START_PATH};
use crate::gateway::Gateway;
use crate::identity::Credential;
use crate::sys::os::Stops;

/// At a signal to stop, the oldest of those that it waits for.
const MAX_CALLS_LOGGED: usize = 20;
const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

struct Server {
    gateway: Arc<Gateway>,
    /// With `--no-auth`, who every request is.
    everyone: Option<Arc<Credential>>,
    /// The second serves older clients without a session.
    mcp: [StreamableHttpService<Handler, BoundedSessions>; 2],
    sessions: Arc<Sessions>,
    budgets: Budgets,
    /// Set by the first signal. The streams end later, when the port closes.
    draining: CancellationToken,
    ending: Ending,
}

/// Returns after a signal, once the calls in flight have finished or a second signal has come.
pub(crate) async fn serve(
    gateway: Arc<Gateway>,
    main: TcpListener,
    everyone: Option<Arc<Credential>>,
) -> io::Result<()> {
    let mut stops = Stops::listen()?;
    let server = Arc::new(Server::new(gateway.clone(), everyone));
    let Ending { streams, calls } = &server.ending;
    let _end_calls_on_return = calls.drop_guard_ref();
    if let Some(address) = gateway.catalog.config().http.metrics {
        let metrics = bind(&[address]).await?;
        tracing::info!("metrics on http://{}/metrics", metrics.local_addr()?);
        let routes =
            Router::new().route("/metrics", get(render_metrics)).with_state(server.clone());
        tokio::spawn(serve_until(metrics, routes, calls.clone().cancelled_owned()));
    }
    tokio::spawn(calls.clone().run_until_cancelled_owned(server.sessions.clone().expire_idle()));
    tracing::info!("listening on http://{}/mcp", main.local_addr()?);
    if server.everyone.is_none() && gateway.catalog.config().has_operators() {
        tracing::info!("the console is at http://{}/admin/", main.local_addr()?);
    }

    let drained = async {
        let main = Listener::new(main, routes(server.clone()), server.draining.clone());
        main.accept_until(server.draining.cancelled()).await;
        let connections = match gateway.catalog.config().http.drain {
            Some(drain) => {
                main.accept_until(tokio::time::sleep(drain)).await;
                main.close_gently().await?
            }
            None => main.close_now(),
        };
        streams.cancel();
        gateway.end_conversations();
        connections.wait().await;
        gateway.calls.idle().await;
        Ok(())
    };
    let signals = async {
        stops.next().await;
        server.draining.cancel();
        tracing::info!("finishing the calls in flight; signal again to stop them");
        for call in gateway.in_flight().take(MAX_CALLS_LOGGED) {
            tracing::info!("in flight: {call}");
        }
        stops.next().await;
    };
    tokio::select! {
        outcome = drained => outcome,
        () = signals => Ok(()),
    }
}

/// For routes other than MCP's, which have nothing to finish.
pub(crate) async fn serve_until(port: TcpListener, routes: Router, end: impl Future<Output = ()>) {
    Listener::new(port, routes, CancellationToken::new()).accept_until(end).await;
}

pub(crate) async fn bind(address: &[std::net::SocketAddr]) -> io::Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .map_err(|error| io::Error::other(format!("cannot listen on {address:?}: {error}")))
}

impl Server {
    fn new(gateway: Arc<Gateway>, everyone: Option<Arc<Credential>>) -> Self {
        let (sessions, ending) = (Arc::new(Sessions::new(gateway.sessions.clone())), Ending::new());
        let mcp = [true, false].map(|with_sessions| {
            // `origin` checks hosts and origins, for every route and under the current config.
            let settings = StreamableHttpServerConfig::default()
                .disable_allowed_hosts()
                .disable_allowed_origins()
                .with_legacy_session_mode(with_sessions)
                .with_json_response(true)
                .with_max_request_body_bytes(endpoint::MAX_BODY)
                .with_cancellation_token(ending.calls.clone());
            let (gateway, ending) = (gateway.clone(), ending.clone());
            let handler = move || Ok(Handler::new(gateway.clone(), None, &ending));
            StreamableHttpService::new(handler, sessions.manager.clone(), settings)
        });
        let (budgets, draining) = Default::default();
        Self { gateway, everyone, mcp, sessions, budgets, draining, ending }
    }
}

fn routes(server: Arc<Server>) -> Router {
    let admin = server.everyone.is_none().then(|| admin::for_tokens(server.gateway.clone()));
    Router::new()
        .route("/mcp", any(endpoint::handle))
        .route("/mcp/", any(endpoint::handle))
        .route("/mcp/{*tenant_role}", any(endpoint::handle))
        .route("/token", post(exchange::handle))
        .route(&format!("/{START_PATH}"), get(sign_in::start))
        .route(&format!("/{CALLBACK_PATH}"), get(sign_in::callback))
        .route(&format!("/{DOCUMENT_PATH}"), get(sign_in::document))
        .route(METADATA_PATH, get(metadata::handle))
        .route(&format!("{METADATA_PATH}/mcp"), get(metadata::handle))
        .route(&format!("{METADATA_PATH}/mcp/{{*tenant_role}}"), get(metadata::handle))
        .layer(middleware::from_fn_with_state(server.clone(), origin::check))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .with_state(server)
        .merge(admin.unwrap_or_default())
}

async fn readiness(State(server): State<Arc<Server>>) -> (StatusCode, String) {
    let not_ready = |why: &str| (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n"));
    if server.draining.is_cancelled() {
        not_ready("draining")
    } else if !server.gateway.can_record().await {
        not_ready("the audit log cannot be written")
    } else if let Some(store) = server.gateway.cluster()
        && let Err(why) = store.probe().await
    {
        not_ready(&why.to_string())
    } else {
        (StatusCode::OK, "ready\n".to_owned())
    }
}

async fn render_metrics(State(server): State<Arc<Server>>) -> impl IntoResponse {
    let text = server.gateway.render_metrics();
    ([(CONTENT_TYPE, "text/plain; version=0.0.4")], text.unwrap_or_default())
}

/// Every refusal made before MCP sees the request, in the shape that OAuth gives errors.
fn refuse(status: StatusCode, code: &str, why: impl std::fmt::Display) -> Response {
    (status, Json(serde_json::json!({ "error": code, "error_description": why.to_string() })))
        .into_response()
}
