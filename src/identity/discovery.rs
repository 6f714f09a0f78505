//! What an outside issuer says of itself, by OpenID Connect Discovery or RFC 8414.

use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use crate::sys::web;

pub(crate) const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
pub(crate) const MAX_DOCUMENT_BYTES: usize = 1 << 20;

#[derive(Clone, Deserialize)]
pub(crate) struct Metadata {
    issuer: String,
    pub(super) jwks_uri: Option<String>,
    pub(crate) authorization_endpoint: Option<String>,
    pub(crate) token_endpoint: Option<String>,
    pub(crate) registration_endpoint: Option<String>,
}

pub(crate) async fn discover(issuer: &str) -> Result<Metadata, String> {
    let url = Url::parse(issuer).map_err(|error| format!("{issuer}: {error}"))?;
    let (origin, path) = (url.origin().ascii_serialization(), url.path().trim_end_matches('/'));
    let mut places = Vec::new();
    for name in ["openid-configuration", "oauth-authorization-server"] {
        places.push(format!("{}/.well-known/{name}", issuer.trim_end_matches('/')));
        places.extend((!path.is_empty()).then(|| format!("{origin}/.well-known/{name}{path}")));
    }
    let mut failures = Vec::new();
    let try_each = async {
        for place in &places {
            failures.push(match get::<Metadata>(place).await {
                Ok(found) if found.issuer == issuer => return Some(found),
                Ok(Metadata { issuer: own, .. }) => {
                    format!("{issuer} calls itself {own:?}; `issuer` must match that exactly")
                }
                Err(why) => why,
            });
        }
        None
    };
    let found = tokio::time::timeout(FETCH_TIMEOUT, try_each).await;
    failures.extend(found.is_err().then(|| format!("{issuer} did not answer in time")));
    found.ok().flatten().ok_or_else(|| failures.join("; "))
}

pub(super) async fn get<T: DeserializeOwned>(url: &str) -> Result<T, String> {
    let shown = private_channel(url)?;
    let body = web::get(url, MAX_DOCUMENT_BYTES, FETCH_TIMEOUT).await;
    let body = body.map_err(|error| format!("{shown}: {error}"))?;
    serde_json::from_slice(&body).map_err(|error| format!("{shown}: {error}"))
}

/// `url` without its password, if nobody on the way could read or alter what it is sent.
pub(crate) fn private_channel(url: &str) -> Result<Url, String> {
    let mut parsed =
        Url::parse(url).map_err(|error| format!("an issuer's URL is invalid: {error}"))?;
    let _ = parsed.set_password(None);
    match web::is_private_channel(&parsed) {
        true => Ok(parsed),
        false => Err(format!("{parsed} is neither https nor on loopback")),
    }
}
