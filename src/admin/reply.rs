//! The API's bodies, in and out.

use std::borrow::Cow;
use std::fmt::Display;
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::identity::AuthError;
use crate::sys::text::escape_hidden;

const MAX_BODY_BYTES: usize = 16 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) type Reply = Result<Response, Refusal>;

/// It goes out in the shape that the gateway's other refusals have.
pub(super) struct Refusal(StatusCode, &'static str, String);

impl Refusal {
    pub(super) fn bad(why: impl Display) -> Self {
        Self(StatusCode::BAD_REQUEST, "invalid_request", why.to_string())
    }

    pub(super) fn unknown_person(why: impl Display) -> Self {
        Self(StatusCode::UNAUTHORIZED, "invalid_token", why.to_string())
    }

    pub(super) fn forbidden(why: impl Display) -> Self {
        Self(StatusCode::FORBIDDEN, "access_denied", why.to_string())
    }

    pub(super) fn not_found(why: impl Display) -> Self {
        Self(StatusCode::NOT_FOUND, "not_found", why.to_string())
    }

    pub(super) fn unavailable(why: impl Display) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, "temporarily_unavailable", why.to_string())
    }
}

impl From<AuthError> for Refusal {
    fn from(error: AuthError) -> Self {
        match error {
            AuthError::Invalid(_) => Self::unknown_person(error),
            AuthError::Forbidden(_) | AuthError::Ambiguous(_) => Self::forbidden(error),
            AuthError::Unavailable(_) => Self::unavailable(error),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(status, code, why) = self;
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, as_json(&json!({ "error": code, "error_description": why })))
            .into_response()
    }
}

/// People read it in terminals too, so nothing in it can steer one.
pub(super) fn as_json(value: &impl Serialize) -> Response {
    // A list of approvals may take megabytes, so it is copied only if it must be.
    let mut text = serde_json::to_string(value).unwrap_or_default();
    if let Cow::Owned(escaped) = escape_hidden(&text) {
        text = escaped;
    }
    ([(CONTENT_TYPE, "application/json")], text + "\n").into_response()
}

pub(super) async fn from_json<T: DeserializeOwned>(
    body: Body,
    example: &str,
) -> Result<T, Refusal> {
    let read = tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, MAX_BODY_BYTES)).await;
    let bytes = read.ok().and_then(Result::ok).ok_or_else(|| {
        Refusal::bad(format!("send {} KiB at most, within {BODY_TIMEOUT:?}", MAX_BODY_BYTES >> 10))
    })?;
    serde_json::from_slice(&bytes)
        .map_err(|why| Refusal::bad(format!("{why}; send JSON such as {example}")))
}
