//! What signing in needs, to the console and to other servers alike.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use reqwest::RequestBuilder;
use sha2::{Digest, Sha256};
use url::form_urlencoded::byte_serialize;
use uuid::Uuid;

use super::text::{printable, start_of};

const MAX_QUOTED_BYTES: usize = 200;

/// 244 bits of it are random. It is long enough for a PKCE verifier.
pub(crate) fn unguessable() -> String {
    BASE64_URL_SAFE_NO_PAD.encode([(); 2].map(|()| Uuid::new_v4().into_bytes()).as_flattened())
}

/// PKCE's `S256`.
pub(crate) fn code_challenge(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier))
}

/// RFC 6749 has both parts form-encoded before Basic encodes them.
pub(crate) fn as_client(request: RequestBuilder, id: &str, secret: &str) -> RequestBuilder {
    let encoded = |text: &str| String::from_iter(byte_serialize(text.as_bytes()));
    request.basic_auth(encoded(id), Some(encoded(secret)))
}

/// A provider's words, fit to show.
pub(crate) fn quoted(error: &str, description: Option<&str>) -> String {
    let text = description.map_or_else(|| error.to_owned(), |more| format!("{error}: {more}"));
    printable(start_of(&text, MAX_QUOTED_BYTES))
}
