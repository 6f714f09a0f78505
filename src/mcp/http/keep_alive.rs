//! Keeps a proxy waiting for a slow answer. JSON may begin with white space, so that is sent
//! meanwhile, and a client that expects JSON still gets it.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use tokio::time::timeout;

const EVERY: Duration = Duration::from_secs(10);

/// For a request whose answer, if it is slow, is one JSON message. One that reports progress has
/// begun its stream long before, and rmcp keeps that alive.
pub(super) async fn around(mut answer: BoxFuture<'static, Response>) -> Response {
    if let Ok(response) = timeout(EVERY, &mut answer).await {
        return response;
    }
    let space = || Body::from(Bytes::from_static(b"\n"));
    let later = stream::unfold(Some(answer), move |answer| async move {
        let mut answer = answer?;
        Some(match timeout(EVERY, &mut answer).await {
            Ok(response) => (response.into_body(), None),
            Err(_) => (space(), Some(answer)),
        })
    });
    let parts = stream::iter([space()]).chain(later).flat_map(Body::into_data_stream);
    ([(CONTENT_TYPE, "application/json")], Body::from_stream(parts)).into_response()
}
