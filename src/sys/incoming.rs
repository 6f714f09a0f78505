//! The headers of requests that arrive.

use axum::http::header::{AUTHORIZATION, HOST, HeaderMap};
use url::Url;

/// Takes it out, so that nothing further on can log it or pass it on.
pub(crate) fn take_bearer(headers: &mut HeaderMap) -> Option<String> {
    let is_single = headers.get_all(AUTHORIZATION).iter().count() == 1;
    let value = headers.remove(AUTHORIZATION).filter(|_| is_single)?;
    let (scheme, token) = value.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.to_owned())
}

pub(crate) fn host_of(headers: &HeaderMap) -> Option<Url> {
    Url::parse(&format!("http://{}", headers.get(HOST)?.to_str().ok()?)).ok()
}
