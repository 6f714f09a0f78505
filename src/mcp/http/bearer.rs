//! Settles which tenant and role a request acts as.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::http::header::{HeaderValue, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::response::Response;

use super::{Server, metadata, refuse};
use crate::identity::{AuthError, Choice, Credential};
use crate::mcp::handler::Identified;
use crate::sys::incoming;

const MAX_URLS_TOLD: usize = 50;

pub(super) async fn identify(server: &Server, request: &mut Parts) -> Result<Identified, Response> {
    let choice = choice(request.uri.path()).ok_or_else(|| {
        refuse(StatusCode::NOT_FOUND, "not_found", "use /mcp, /mcp/ROLE or /mcp/TENANT/ROLE")
    })?;
    let token = incoming::take_bearer(&mut request.headers);
    let credential = match (&server.everyone, token) {
        (Some(everyone), _) => everyone.clone(),
        (None, Some(token)) => Arc::new(Credential::Presented(token.into(), choice.clone())),
        (None, None) => {
            server.gateway.metrics.count_auth_failure("missing");
            let response = refuse(
                StatusCode::UNAUTHORIZED,
                "invalid_request",
                "send one header `Authorization: Bearer TOKEN`",
            );
            return Err(challenge(server, request, response, ""));
        }
    };
    let caller = server.gateway.identify(&credential).await.and_then(|caller| {
        let served = choice.allows(&caller.tenant_role).then_some(caller);
        served.ok_or_else(|| {
            AuthError::Forbidden("without tokens, only one role is served".to_owned())
        })
    });
    match caller {
        Ok(caller) => Ok(Identified { caller, credential }),
        Err(error) => Err(Box::pin(refusal(server, request, &credential, &error)).await),
    }
}

pub(super) async fn refusal(
    server: &Server,
    request: &Parts,
    credential: &Credential,
    error: &AuthError,
) -> Response {
    tracing::debug!("refused a request: {error}");
    server.gateway.record_refusal(credential, error).await;
    server.gateway.metrics.count_auth_failure(error.kind());
    match error {
        AuthError::Invalid(_) => {
            let response = refuse(StatusCode::UNAUTHORIZED, "invalid_token", error);
            challenge(server, request, response, r#"error="invalid_token", "#)
        }
        AuthError::Forbidden(_) => refuse(StatusCode::FORBIDDEN, "access_denied", error),
        AuthError::Ambiguous(tenant_roles) => {
            let config = server.gateway.catalog.config();
            let base = metadata::endpoint_url(&config, &request.headers);
            let urls: Vec<String> = tenant_roles
                .iter()
                .take(MAX_URLS_TOLD)
                .map(|tenant_role| format!("{base}/{}", config.name_of(tenant_role)))
                .collect();
            refuse(
                StatusCode::FORBIDDEN,
                "access_denied",
                format!("the token holds several roles; use one of: {}", urls.join(" ")),
            )
        }
        AuthError::Unavailable(_) => {
            refuse(StatusCode::SERVICE_UNAVAILABLE, "temporarily_unavailable", error)
        }
    }
}

fn challenge(server: &Server, request: &Parts, mut response: Response, error: &str) -> Response {
    let path = Some(request.uri.path()).filter(|path| path.starts_with("/mcp")).unwrap_or("/mcp");
    let config = server.gateway.catalog.config();
    let url = metadata::url_for(&config, &request.headers, path.trim_end_matches('/'));
    let scope = match &config.http.scopes[..] {
        [] => String::new(),
        scopes => format!(", scope={:?}", scopes.join(" ")),
    };
    let value = HeaderValue::try_from(format!("Bearer {error}resource_metadata={url:?}{scope}"));
    response
        .headers_mut()
        .insert(WWW_AUTHENTICATE, value.unwrap_or(HeaderValue::from_static("Bearer")));
    response
}

fn choice(path: &str) -> Option<Choice> {
    let steps: Vec<&str> = path.trim_end_matches('/').split('/').skip(2).collect();
    let (tenant, role) = match steps[..] {
        [] => (None, None),
        [role] => (None, Some(role)),
        [tenant, role] => (Some(tenant), Some(role)),
        _ => return None,
    };
    Some(Choice { tenant: tenant.map(Into::into), role: role.map(Into::into) })
}

#[cfg(test)]
mod tests;
