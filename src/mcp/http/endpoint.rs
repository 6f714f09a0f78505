//! `/mcp`: everything that must hold before rmcp sees a request.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::Response;
use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::{Server, bearer, keep_alive, refuse};
use crate::mcp::{TOO_DEEP, is_too_deep};
use crate::model::names::TenantName;
use crate::sys::json::Size;
use crate::sys::workload::Workload;

pub(super) const MAX_BODY: usize = 4 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(20);
const SESSION_HEADER: &str = "mcp-session-id";

pub(super) async fn handle(
    State(server): State<Arc<Server>>,
    request: Request,
) -> Result<Response, Response> {
    let (mut request, body) = request.into_parts();
    let identified = bearer::identify(&server, &mut request).await?;
    let with_sessions = server.gateway.catalog.config().http.sessions;
    let session = session_id(&request.headers).filter(|_| with_sessions);
    // Another's session answers exactly as one that never was.
    let no_session =
        || refuse(StatusCode::NOT_FOUND, "not_found", "there is no such session; initialize again");
    let in_use = session
        .as_ref()
        .map(|id| server.sessions.enter(id, &identified.caller).ok_or_else(no_session))
        .transpose()?;
    let body = read(body, MAX_BODY).await?;
    let tenant = identified.caller.tenant_role.tenant.clone();
    let workload = Workload::new(tenant.as_str(), Size::at_most(&body).parsed());
    let method = request.method.clone();
    request.extensions.insert(identified.clone());
    request.extensions.insert(workload.clone());
    let mut response =
        workload.carry(serve(server.clone(), tenant, with_sessions, request, body)).await?;
    match (&session, session_id(response.headers())) {
        (None, Some(new)) => {
            let opened = server.sessions.open(&new, &identified.caller).await;
            opened
                .map_err(|full| refuse(StatusCode::TOO_MANY_REQUESTS, "too_many_sessions", full))?;
        }
        (Some(id), _) if method == Method::DELETE && response.status().is_success() => {
            server.sessions.close(id, &identified.caller).await;
            // The 1.x Python client logs rmcp's 202 as a failure.
            *response.status_mut() = StatusCode::OK;
        }
        _ => {}
    }
    if response.body().size_hint().exact().is_some() {
        return Ok(response);
    }
    let response = response.map(|body| carried(body, workload));
    if in_use.is_none() {
        return Ok(response);
    }
    // A call's stream runs to its answer. A listening stream lasts only as long as its token.
    let ends = async move {
        let _in_use = in_use;
        if method != Method::GET {
            return std::future::pending().await;
        }
        server
            .ending
            .streams
            .run_until_cancelled(server.gateway.lapsed(&identified.credential))
            .await;
    };
    Ok(response.map(|body| Body::from_stream(body.into_data_stream().take_until(ends))))
}

async fn serve(
    server: Arc<Server>,
    tenant: TenantName,
    with_sessions: bool,
    mut request: Parts,
    body: Bytes,
) -> Result<Response, Response> {
    let share = server.budgets.take(&tenant, &body);
    let share = share.map_err(|over| refuse(StatusCode::TOO_MANY_REQUESTS, "too_much", over))?;
    // rmcp keeps the extensions for as long as the call, which can outlast its connection.
    request.extensions.insert(share.map(Arc::new));
    let is_stream = (with_sessions && request.headers.contains_key(SESSION_HEADER))
        || request.headers.get("mcp-method").is_some_and(|it| it == "subscriptions/listen");
    let request = Request::from_parts(request, Body::from(body.clone()));
    let answer =
        async move { server.mcp[usize::from(!with_sessions)].handle(request).await.map(Body::new) };
    let response =
        if is_stream { answer.await } else { keep_alive::around(Box::pin(answer)).await };
    if response.status().is_client_error()
        && serde_json::from_slice::<Value>(&body).is_err_and(|error| is_too_deep(&error))
    {
        return Err(refuse(StatusCode::BAD_REQUEST, "too_deep", TOO_DEEP));
    }
    Ok(response)
}

/// A stream's messages are written out as it is polled, which for a large answer takes long.
fn carried(body: Body, workload: Workload) -> Body {
    Body::from_stream(stream::unfold(body.into_data_stream(), move |mut rest| {
        let workload = workload.clone();
        async move { workload.carry(async move { Some((rest.next().await?, rest)) }).await }
    }))
}

pub(super) async fn read(body: Body, limit: usize) -> Result<Bytes, Response> {
    let too_large = || {
        let why =
            format!("the message is larger than the limit of {}", bytesize::ByteSize(limit as u64));
        refuse(StatusCode::PAYLOAD_TOO_LARGE, "too_large", why)
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let too_slow = |_| {
        refuse(
            StatusCode::REQUEST_TIMEOUT,
            "too_slow",
            format!("the body took more than {BODY_TIMEOUT:?}"),
        )
    };
    tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, limit))
        .await
        .map_err(too_slow)?
        .map_err(|_| too_large())
}

fn session_id(headers: &HeaderMap) -> Option<String> {
    headers.get(SESSION_HEADER).map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned())
}
