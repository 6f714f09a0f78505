//! The pages that a subject's browser passes as they sign in to an upstream server.
//!
//! They are plain text, so that nothing in a name can be markup.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};

use super::Server;
use crate::backends::upstream::oauth::{Callback, SignInLink, Vault, metadata_document};
use crate::sys::text::printable;

const GONE: &str = "This link has been used, or has expired. Ask your agent for a new one.";

pub(super) async fn start(
    State(server): State<Arc<Server>>,
    uri: Uri,
) -> Result<Response, Response> {
    let (link, ..) = find(&server, &uri).await?;
    Ok(private(Redirect::to(&link.attempt.url)))
}

pub(super) async fn callback(
    State(server): State<Arc<Server>>,
    uri: Uri,
) -> Result<Response, Response> {
    let (link, vault, callback) = find(&server, &uri).await?;
    let (name, subject) = (link.server.clone(), printable(&link.subject));
    let code = link.arrive(&server.gateway.catalog.config(), &vault, &callback).await;
    let code =
        code.map_err(|why| page(StatusCode::BAD_REQUEST, format!("The sign-in failed: {why}.")))?;
    let text = format!(
        "To finish signing in to {name}, give this code to your agent:\n\n    {code}\n\n\
         It lets the agent of \"{subject}\" act as you there. If that is not you, or if someone \
         else sent you this link, close this page and give the code to nobody."
    );
    Ok(page(StatusCode::OK, text))
}

pub(super) async fn document(
    State(server): State<Arc<Server>>,
) -> Result<impl IntoResponse, StatusCode> {
    let catalog = &server.gateway.catalog;
    let signs_in = catalog.config().servers().any(|it| it.oauth().is_some());
    let own_url = catalog.own_url().filter(|_| signs_in).ok_or(StatusCode::NOT_FOUND)?;
    Ok(Json(metadata_document(&own_url)))
}

async fn find(server: &Server, uri: &Uri) -> Result<(SignInLink, Vault, Callback), Response> {
    let vault = Vault::of(&server.gateway.catalog.config(), &server.gateway.verifier.store);
    let callback = Callback::parse(uri.query().unwrap_or_default());
    match SignInLink::find(&vault, &callback).await {
        Ok(Some(link)) => Ok((link, vault, callback)),
        Ok(None) => Err(page(StatusCode::NOT_FOUND, GONE.to_owned())),
        Err(why) => Err(page(StatusCode::SERVICE_UNAVAILABLE, format!("Try again later: {why}."))),
    }
}

fn page(status: StatusCode, text: String) -> Response {
    private((status, text + "\n"))
}

fn private(response: impl IntoResponse) -> Response {
    let headers = [
        (CACHE_CONTROL, "no-store"),
        (REFERRER_POLICY, "no-referrer"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, response).into_response()
}
