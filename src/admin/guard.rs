//! Keeps other sites out of the console, and all but its own files out of its page.

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use url::Url;

use super::reply::Refusal;
use super::{Admin, Shared};
use crate::config::Http;
use crate::sys::incoming::host_of;
use crate::sys::web;

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; \
         trusted-types 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

pub(super) async fn check(State(admin): Shared, request: Request, next: Next) -> Response {
    if admin.links.is_none() && !admin.gateway.catalog.config().has_operators() {
        return StatusCode::NOT_FOUND.into_response();
    }
    let mut response = match admin.check_site(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(why) => Refusal::forbidden(why).into_response(),
    };
    let headers = HEADERS
        .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}

impl Admin {
    /// No other origin is let in, not even those that `allowed_origins` lets call tools.
    fn check_site(&self, headers: &HeaderMap) -> Result<(), &'static str> {
        let http = &self.gateway.catalog.config().http;
        let is_ours = |host: &Url| {
            if self.links.is_some() { web::is_loopback(host) } else { http.is_own_host(host) }
        };
        let host = host_of(headers).filter(is_ours).ok_or(Http::FOREIGN_HOST)?;
        let Some(origin) = headers.get(header::ORIGIN) else { return Ok(()) };
        let is_same = |origin: Url| {
            (origin.host(), origin.port()) == (host.host(), host.port())
                || http.is_public_origin(&origin)
        };
        let is_same = origin.to_str().ok().and_then(|it| it.parse().ok()).is_some_and(is_same);
        is_same.then_some(()).ok_or("only the console's own page may ask from a browser")
    }
}
