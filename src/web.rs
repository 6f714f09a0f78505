//! HTTP requests of our own, each bounded in time and size.

use std::error::Error;
use std::time::Duration;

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
    /// The innermost cause is the one that people can act on. A URL may hold a password.
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        Self::Request(causes.last().map(ToString::to_string).unwrap_or_default())
    }
}

pub(crate) fn client_for(url: &str) -> ClientBuilder {
    let client = Client::builder().user_agent(concat!("rappmcp/", env!("CARGO_PKG_VERSION")));
    // Loading the system's certificates is slow, and fails on a machine that has none.
    if url.starts_with("http://") { client.tls_certs_only([]).no_proxy() } else { client }
}

pub(crate) async fn get(url: &str, limit: usize, timeout: Duration) -> Result<Vec<u8>, WebError> {
    let client =
        client_for(url).https_only(url.starts_with("https://")).timeout(timeout).build()?;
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
