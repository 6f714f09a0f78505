//! Keeps web pages out: a rebound name shows in `Host`, and a foreign page in `Origin`.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderValue};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use url::Url;

use super::{Server, refuse};
use crate::config::Http;
use crate::sys::incoming::host_of;
use crate::sys::web;

pub(super) async fn check(
    State(server): State<Arc<Server>>,
    request: Request,
    next: Next,
) -> Response {
    let (config, headers) = (server.gateway.catalog.config(), request.headers());
    if !host_of(headers).is_some_and(|host| config.http.is_own_host(&host)) {
        return refuse(StatusCode::FORBIDDEN, "invalid_host", Http::FOREIGN_HOST);
    }
    let Some(origin) = headers.get(header::ORIGIN).cloned() else { return next.run(request).await };
    let parsed = origin.to_str().ok().and_then(|it| it.parse().ok());
    if !parsed.is_some_and(|origin| is_allowed(&origin, &config.http)) {
        return refuse(
            StatusCode::FORBIDDEN,
            "invalid_origin",
            "this Origin is not in `allowed_origins` under [http]",
        );
    }

    let mut response = if request.method() == Method::OPTIONS {
        let asked = headers.get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
        let methods = [(header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE")];
        (
            StatusCode::NO_CONTENT,
            methods,
            asked.map(|asked| [(header::ACCESS_CONTROL_ALLOW_HEADERS, asked)]),
            (),
        )
            .into_response()
    } else {
        next.run(request).await
    };
    response.headers_mut().extend([
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin),
        (
            header::ACCESS_CONTROL_EXPOSE_HEADERS,
            HeaderValue::from_static("Mcp-Session-Id, WWW-Authenticate"),
        ),
        (header::VARY, HeaderValue::from_static("Origin")),
    ]);
    response
}

fn is_allowed(origin: &Url, http: &Http) -> bool {
    http.allowed_origins.is_empty() && web::is_loopback(origin)
        || http.allowed_origins.contains(&origin.origin())
        || http.is_public_origin(origin)
}
