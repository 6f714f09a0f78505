//! Makes the real connection. A name is resolved once, and only the addresses that pass are dialled.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hyper_util::client::proxy::matcher::Intercept;
use rustls::pki_types::ServerName;
use tokio::net::{TcpStream, lookup_host};
use tokio::sync::OnceCell;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::outer_proxy::{open_tunnel, proxy_for};
use super::resolver::{KeptAnswers, Resolver};
use super::tls::connector;
use crate::model::network::{Destination, Host, HostList, HostRule, Scope};
use crate::sys::lane::blocking;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one address has before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
const MAX_ADDRESSES: usize = 8;

pub(super) enum DialError {
    Refused(String),
    Failed(String),
}

impl From<io::Error> for DialError {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

/// One job's.
pub(super) struct Dialer {
    list: Arc<HostList>,
    cache: Arc<DialCache>,
    resolver: Resolver,
}

#[derive(Default)]
pub(super) struct DialCache {
    answers: Arc<KeptAnswers>,
    tls: OnceCell<TlsConnector>,
}

impl Dialer {
    pub(super) fn new(list: Arc<HostList>, cache: Arc<DialCache>) -> Self {
        Self { list, resolver: Resolver::new(cache.answers.clone()), cache }
    }

    pub(super) async fn dial(&self, to: &Destination) -> Result<TcpStream, DialError> {
        in_time(async {
            let Some(proxy) = proxy_for("https", to) else { return self.directly(to).await };
            let mut stream = self.to_proxy(&proxy, to).await?;
            open_tunnel(&mut stream, &proxy, to).await?;
            Ok(stream)
        })
        .await
    }

    /// Proxies tunnel to few ports, so plain HTTP goes to one as requests. Gives that proxy too.
    pub(super) async fn dial_for_http(
        &self,
        to: &Destination,
    ) -> Result<(TcpStream, Option<Intercept>), DialError> {
        in_time(async {
            match proxy_for("http", to) {
                Some(proxy) => Ok((self.to_proxy(&proxy, to).await?, Some(proxy))),
                None => Ok((self.directly(to).await?, None)),
            }
        })
        .await
    }

    pub(super) async fn dial_for_https(
        &self,
        to: &Destination,
    ) -> Result<TlsStream<TcpStream>, DialError> {
        let tls = self.cache.tls.get_or_try_init(|| blocking(connector));
        let name = match &to.host {
            Host::Name(name) => ServerName::try_from(name.clone()).map_err(io::Error::other)?,
            Host::Address(address) => (*address).into(),
        };
        let handshake = tls.await?.connect(name, self.dial(to).await?);
        let explain = |error: io::Error| match error.get_ref().and_then(|it| it.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => DialError::Refused(format!(
                "no key is sent to a host with an {error}. To trust a private authority, set \
                 SSL_CERT_FILE for the gateway"
            )),
            _ => error.into(),
        };
        in_time(async { handshake.await.map_err(explain) }).await
    }

    async fn directly(&self, to: &Destination) -> Result<TcpStream, DialError> {
        Ok(first_to_connect(self.vet(to, self.resolver.resolve(&to.host).await?)?).await?)
    }

    async fn to_proxy(&self, proxy: &Intercept, to: &Destination) -> Result<TcpStream, DialError> {
        self.vet(to, self.resolver.resolve_if_quick(&to.host).await)?;
        let uri = proxy.uri();
        let Some(host) = uri.host().filter(|_| uri.scheme_str() == Some("http")) else {
            return Err(DialError::Failed("the gateway's proxy must be an http:// one".to_owned()));
        };
        let addresses = lookup_host(format!("{host}:{}", uri.port_u16().unwrap_or(80))).await;
        let stream = async { first_to_connect(addresses?.collect()).await }.await;
        stream.map_err(|error| DialError::Failed(format!("the gateway's proxy: {error}")))
    }

    fn vet(&self, to: &Destination, found: Vec<IpAddr>) -> Result<Vec<SocketAddr>, DialError> {
        let all = found.iter().map(|&address| SocketAddr::new(address, to.port));
        let allowed: Vec<_> = all.filter(|&address| self.list.may_dial(address)).collect();
        let Some(&first) = found.first().filter(|_| allowed.is_empty()) else { return Ok(allowed) };
        let entry = HostRule::only(&SocketAddr::new(first, to.port).into());
        Err(DialError::Refused(match Scope::of(first) {
            Scope::Private => format!(
                "it resolves to the private address {first}. The line that would allow it, in \
                 the role's table, is: private_network = true"
            ),
            _ => format!(
                "it resolves to {first}, which is not a public address. To allow it, add \
                 \"{entry}\" to `network`"
            ),
        }))
    }
}

/// The two families take turns, so that a broken one costs little.
async fn first_to_connect(mut addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let is_other = |it: &SocketAddr| it.is_ipv4() != addresses[0].is_ipv4();
    if let Some(other) = addresses.iter().position(is_other) {
        addresses.swap(1, other);
    }
    let (mut waiting, mut attempts) = (addresses.into_iter(), FuturesUnordered::new());
    let (mut waiting, mut error) = (waiting.by_ref().take(MAX_ADDRESSES), None);
    loop {
        attempts.extend(waiting.next().map(TcpStream::connect));
        match timeout(HEAD_START, attempts.next()).await {
            Ok(Some(Ok(stream))) => return stream.set_nodelay(true).map(|()| stream),
            Ok(Some(Err(failure))) => error = error.or(Some(failure)),
            Ok(None) => return Err(error.unwrap_or_else(|| io::Error::other("it has no address"))),
            Err(_slow) => {}
        }
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T, DialError>>) -> Result<T, DialError> {
    let late = || format!("it did not answer in {} s", CONNECT_TIMEOUT.as_secs());
    timeout(CONNECT_TIMEOUT, work).await.unwrap_or_else(|_| Err(DialError::Failed(late())))
}
