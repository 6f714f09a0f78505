//! RFC 9728: tells a client where to get a token.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header::HOST;
use axum::http::{HeaderMap, Uri};
use serde_json::{Value, json};

use super::{METADATA_PATH, Server};
use crate::config::Config;

/// Answers alike for every role and tenant, so that it shows none of them to exist.
pub(super) async fn handle(
    State(server): State<Arc<Server>>,
    uri: Uri,
    headers: HeaderMap,
) -> Json<Value> {
    let config = server.gateway.catalog.config();
    let tenant_role =
        uri.path().trim_start_matches(METADATA_PATH).strip_prefix("/mcp").unwrap_or_default();
    let mut metadata = json!({
        "resource": format!("{}{tenant_role}", endpoint_url(&config, &headers)),
        "resource_name": "rappmcp",
        "bearer_methods_supported": ["header"],
    });
    // Clients sign in at the first, and some reject the whole list for a name that is no URL.
    let mut issuers = Vec::from_iter(config.auth.issuers.iter().filter(|it| it.is_on_the_web()));
    issuers.sort_by_key(|issuer| !issuer.publishes_keys());
    if !issuers.is_empty() {
        metadata["authorization_servers"] = issuers.iter().map(|it| it.name.as_str()).collect();
    }
    if !config.http.scopes.is_empty() {
        metadata["scopes_supported"] = config.http.scopes.clone().into();
    }
    Json(metadata)
}

/// `/mcp`, as clients reach it.
pub(super) fn endpoint_url(config: &Config, headers: &HeaderMap) -> String {
    config.http.public_url.clone().unwrap_or_else(|| format!("{}/mcp", origin(config, headers)))
}

/// Where the metadata of the endpoint at `path` is.
pub(super) fn url_for(config: &Config, headers: &HeaderMap, path: &str) -> String {
    format!("{}{METADATA_PATH}{path}", origin(config, headers))
}

fn origin(config: &Config, headers: &HeaderMap) -> String {
    let host = || {
        format!(
            "http://{}",
            headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default()
        )
    };
    config
        .http
        .public_origin
        .as_ref()
        .map_or_else(host, |public| public.origin().ascii_serialization())
}
