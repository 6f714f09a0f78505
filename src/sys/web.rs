//! HTTP requests of our own, each bounded in time and size.

use std::error::Error;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Response};
use url::{Host, Url};

use super::lane::blocking;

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

/// It follows no redirect, which could take a request and its token where nobody chose.
pub(crate) fn client_for(url: &str) -> ClientBuilder {
    let agent = concat!("rappmcp/", env!("CARGO_PKG_VERSION"));
    let client = Client::builder().user_agent(agent).redirect(Policy::none());
    // Loading the system's certificates is slow, and fails on a machine that has none.
    if has_scheme(url, "http") { client.tls_certs_only([]).no_proxy() } else { client }
}

fn has_scheme(url: &str, scheme: &str) -> bool {
    Url::parse(url).is_ok_and(|it| it.scheme() == scheme)
}

/// Off the runtime, since it reads the system's certificates.
pub(crate) async fn build(settings: ClientBuilder) -> reqwest::Result<Client> {
    blocking(|| settings.build()).await
}

pub(crate) async fn get(url: &str, limit: usize, timeout: Duration) -> Result<Vec<u8>, WebError> {
    let settings = client_for(url).redirect(Policy::default()).https_only(has_scheme(url, "https"));
    let client = build(settings.timeout(timeout)).await?;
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
    url.scheme() == "https" || url.scheme() == "http" && is_loopback(url)
}

pub(crate) fn is_event_stream(headers: &HeaderMap) -> bool {
    let kind = headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok()?.split(';').next());
    kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("text/event-stream"))
}
