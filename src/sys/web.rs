//! HTTP requests of our own, each bounded in time and size.

use std::error::Error;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap};
use reqwest::{Client, ClientBuilder, Response};
use url::{Host, Url};

#[derive(Debug, thiserror::Error)]
pub(crate) enum WebError {
    #[error("{0}")]
    Request(String),
    #[error("the answer is larger than {0} bytes")]
    TooLarge(usize),
}

impl From<reqwest::Error> for WebError {
    fn from(error: reqwest::Error) -> Self {
        Self::Request(innermost(&error))
    }
}

/// The cause that people can act on. The error's own text has the URL, which may hold a secret.
pub(crate) fn innermost(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |&error| error.source());
    match (causes.last(), error.status()) {
        (Some(cause), _) => cause.to_string(),
        (None, Some(status)) => format!("HTTP status {status}"),
        (None, None) => "the request failed".to_owned(),
    }
}

pub(crate) fn client_for(url: &str) -> ClientBuilder {
    let client = Client::builder().user_agent(concat!("rappmcp/", env!("CARGO_PKG_VERSION")));
    // Loading the system's certificates is slow, and fails on a machine that has none.
    if url.starts_with("http://") { client.tls_certs_only([]).no_proxy() } else { client }
}

/// Off the runtime, since it reads the system's certificates.
pub(crate) async fn build(settings: ClientBuilder) -> reqwest::Result<Client> {
    super::lane::finished(tokio::task::spawn_blocking(|| settings.build())).await
}

pub(crate) async fn get(url: &str, limit: usize, timeout: Duration) -> Result<Vec<u8>, WebError> {
    let settings = client_for(url).https_only(url.starts_with("https://")).timeout(timeout);
    let client = build(settings).await?;
    body(client.get(url).send().await?.error_for_status()?, limit).await
}

pub(crate) async fn body(mut response: Response, limit: usize) -> Result<Vec<u8>, WebError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > limit {
            return Err(WebError::TooLarge(limit));
        }
    }
    Ok(body)
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Whether nobody on the network can read or alter what is fetched from `url`.
pub(crate) fn is_private_channel(url: &Url) -> bool {
    url.scheme() == "https" || is_loopback(url)
}

/// Takes it out, so that nothing further on can log it or pass it on.
pub(crate) fn take_bearer(headers: &mut HeaderMap) -> Option<String> {
    let is_single = headers.get_all(AUTHORIZATION).iter().count() == 1;
    let value = headers.remove(AUTHORIZATION).filter(|_| is_single)?;
    let (scheme, token) = value.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.to_owned())
}
