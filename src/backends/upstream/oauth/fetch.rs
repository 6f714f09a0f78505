//! Requests to the addresses that a server names, which must not lead where that server is not.

use std::net::SocketAddr;
use std::time::Duration;

use reqwest::header::{ACCEPT, HeaderMap, LOCATION};
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::Value;
use url::{Host, Url};

use crate::model::network::Scope;
use crate::sys::oauth::quoted;
use crate::sys::web;

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_BYTES: usize = 1 << 20;
const MAX_REDIRECTS: usize = 3;

#[derive(Clone, Default)]
pub(super) struct Fetcher {
    /// Whether the server itself has a private address.
    pub(super) is_private: bool,
    /// The server's name and addresses, so that the name cannot come to mean others meanwhile.
    pinned: Option<(String, Vec<SocketAddr>)>,
}

pub(super) struct Fetched {
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    /// Null unless it is JSON.
    pub(super) body: Value,
}

impl Fetcher {
    pub(super) async fn beside(server: &Url) -> Self {
        let addresses = addresses_of(server).await;
        let is_private = !addresses.is_empty()
            && addresses.iter().all(|it| Scope::of(it.ip()) == Scope::Private);
        Self { is_private, pinned: server.domain().map(|name| (name.to_owned(), addresses)) }
    }

    pub(super) fn known(is_private: bool) -> Self {
        Self { is_private, pinned: None }
    }

    /// `None` where there is no JSON object.
    pub(super) async fn get(&self, mut url: Url) -> Result<Option<Value>, String> {
        for _ in 0..=MAX_REDIRECTS {
            let Fetched { status, headers, body } =
                self.send(&url, |client| client.get(url.clone())).await?;
            let target = headers.get(LOCATION).filter(|_| status.is_redirection());
            match target.and_then(|it| url.join(it.to_str().ok()?).ok()) {
                Some(target) if target.scheme() == url.scheme() || target.scheme() == "https" => {
                    url = target
                }
                _ => return Ok(Some(body).filter(|body| status.is_success() && body.is_object())),
            }
        }
        Ok(None)
    }

    /// Follows no redirect.
    pub(super) async fn send(
        &self,
        url: &Url,
        request: impl FnOnce(&Client) -> RequestBuilder,
    ) -> Result<Fetched, String> {
        let host = url.host_str().unwrap_or_default();
        let pinned = self.pinned.as_ref().filter(|(name, _)| name == host);
        let addresses = match pinned {
            Some((_, addresses)) => addresses.clone(),
            None => addresses_of(url).await,
        };
        let is_allowed = |address: &SocketAddr| match Scope::of(address.ip()) {
            Scope::Public => true,
            Scope::Private => self.is_private,
            Scope::Special => false,
        };
        if !addresses.iter().all(is_allowed) {
            return Err(format!(
                "it points to {host}, which has a private address, and the gateway does not follow it there"
            ));
        }
        // With no address, only a proxy can reach it.
        let settings = web::client_for(url.as_str()).resolve_to_addrs(host, &addresses);
        let failed = |error: reqwest::Error| {
            format!("{host} cannot be reached ({})", web::innermost(&error))
        };
        let client = web::build(settings.timeout(TIMEOUT)).await.map_err(failed)?;
        let mut request = request(&client).build().map_err(failed)?;
        request
            .headers_mut()
            .entry(ACCEPT)
            .or_insert("application/json".try_into().expect("it is ASCII"));
        let response = client.execute(request).await.map_err(failed)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let is_stream = web::is_event_stream(&headers);
        let body = if is_stream { Ok(Vec::new()) } else { web::body(response, MAX_BYTES).await };
        let body = body.map_err(|error| format!("{host} did not answer whole ({error})"))?;
        Ok(Fetched { status, headers, body: serde_json::from_slice(&body).unwrap_or_default() })
    }
}

impl Fetched {
    /// OAuth's own words for a refusal, or else the status.
    pub(super) fn refusal(&self) -> String {
        match self.body["error"].as_str() {
            Some(error) => quoted(error, self.body["error_description"].as_str()),
            None => format!("HTTP status {}", self.status.as_u16()),
        }
    }
}

async fn addresses_of(url: &Url) -> Vec<SocketAddr> {
    let port = url.port_or_known_default().unwrap_or_default();
    match url.host() {
        Some(Host::Domain(name)) => {
            tokio::net::lookup_host((name, port)).await.into_iter().flatten().collect()
        }
        Some(Host::Ipv4(address)) => vec![(address, port).into()],
        Some(Host::Ipv6(address)) => vec![(address, port).into()],
        None => Vec::new(),
    }
}
