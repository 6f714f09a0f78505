//! Makes the real connection. A name is resolved once, and only the addresses that pass are dialled.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, lookup_host};
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::model::network::{Destination, Host, HostList, HostRule, Scope};
use crate::sys::lane::blocking;
use crate::sys::sync::lock;

pub(super) const HTTP_1: &[u8] = b"http/1.1";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one address has before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
const MAX_ADDRESSES: usize = 8;
/// Each takes a thread.
const MAX_LOOKUPS: usize = 8;
const ANSWER_KEPT_FOR: Duration = Duration::from_secs(5);
const MAX_KEPT_ANSWERS: usize = 256;
/// Behind a proxy there is often no name server to wait for.
const LOOKUP_BEFORE_PROXY: Duration = Duration::from_secs(1);
const MAX_PROXY_ANSWER_BYTES: usize = 8 << 10;

/// Reading them blocks.
pub(super) static ROOTS: LazyLock<Vec<CertificateDer<'static>>> =
    LazyLock::new(|| rustls_native_certs::load_native_certs().certs);
static PROXIES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);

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
    lookups: Semaphore,
}

#[derive(Default)]
pub(super) struct DialCache {
    answers: Mutex<HashMap<String, (Instant, Vec<IpAddr>)>>,
    tls: OnceCell<TlsConnector>,
}

pub(super) fn crypto() -> Arc<CryptoProvider> {
    aws_lc_rs::default_provider().into()
}

impl Dialer {
    pub(super) fn new(list: Arc<HostList>, cache: Arc<DialCache>) -> Self {
        Self { list, cache, lookups: Semaphore::new(MAX_LOOKUPS) }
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
        // What `to_proxy` has given up on must still be looked up for this.
        lock(&self.cache.answers).retain(|_, (_, addresses)| !addresses.is_empty());
        Ok(first_to_connect(self.vet(to, self.resolve(&to.host).await?)?).await?)
    }

    async fn to_proxy(&self, proxy: &Intercept, to: &Destination) -> Result<TcpStream, DialError> {
        match timeout(LOOKUP_BEFORE_PROXY, self.resolve(&to.host)).await {
            Ok(Ok(addresses)) if !addresses.is_empty() => drop(self.vet(to, addresses)?),
            Ok(Ok(_)) => {}
            _ => self.keep(&to.host.to_string(), Vec::new()),
        }
        let uri = proxy.uri();
        let Some(host) = uri.host().filter(|_| uri.scheme_str() == Some("http")) else {
            return Err(DialError::Failed("the gateway's proxy must be an http:// one".to_owned()));
        };
        let addresses = lookup_host(format!("{host}:{}", uri.port_u16().unwrap_or(80))).await;
        let stream = async { first_to_connect(addresses?.collect()).await }.await;
        stream.map_err(|error| DialError::Failed(format!("the gateway's proxy: {error}")))
    }

    async fn resolve(&self, host: &Host) -> io::Result<Vec<IpAddr>> {
        let name = match host {
            _ if host.is_localhost() => return Ok(Host::LOOPBACK.into()),
            Host::Address(address) => return Ok(vec![*address]),
            Host::Name(name) => name,
        };
        let _turn = self.lookups.acquire().await;
        let kept = lock(&self.cache.answers).get(name).cloned();
        if let Some((_, addresses)) = kept.filter(|(at, _)| at.elapsed() < ANSWER_KEPT_FOR) {
            return Ok(addresses);
        }
        let found = lookup_host((name.as_str(), 0)).await?;
        let addresses: Vec<_> = found.map(|it| it.ip().to_canonical()).collect();
        self.keep(name, addresses.clone());
        Ok(addresses)
    }

    fn keep(&self, name: &str, addresses: Vec<IpAddr>) {
        let mut answers = lock(&self.cache.answers);
        if answers.len() >= MAX_KEPT_ANSWERS {
            answers.clear();
        }
        answers.insert(name.to_owned(), (Instant::now(), addresses));
    }

    fn vet(&self, to: &Destination, found: Vec<IpAddr>) -> Result<Vec<SocketAddr>, DialError> {
        let all = found.iter().map(|&address| SocketAddr::new(address, to.port));
        let allowed: Vec<_> = all.filter(|&address| self.list.may_dial(address)).collect();
        let Some(&first) = found.first().filter(|_| allowed.is_empty()) else { return Ok(allowed) };
        let entry = HostRule::only(&SocketAddr::new(first, to.port).into());
        Err(DialError::Refused(match Scope::of(first) {
            Scope::Private => format!(
                "it resolves to the private address {first}. The line that would allow it is: \
                 private_network = true"
            ),
            _ => format!(
                "it resolves to {first}, which is not a public address. To allow it, add \
                 \"{entry}\" to `network`"
            ),
        }))
    }
}

fn connector() -> io::Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(ROOTS.iter().cloned());
    let builder = ClientConfig::builder_with_provider(crypto());
    let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?;
    let mut config = builder.with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![HTTP_1.to_vec()];
    Ok(Arc::new(config).into())
}

/// The proxy that the gateway's own variables name for it.
fn proxy_for(scheme: &str, to: &Destination) -> Option<Intercept> {
    let uri = format!("{scheme}://{to}").parse().ok().filter(|_| !to.host.is_loopback())?;
    PROXIES.intercept(&uri)
}

async fn open_tunnel(
    stream: &mut TcpStream,
    proxy: &Intercept,
    to: &Destination,
) -> Result<(), DialError> {
    let credentials = proxy.basic_auth().and_then(|value| value.to_str().ok());
    let header = credentials.map_or(String::new(), |it| format!("Proxy-Authorization: {it}\r\n"));
    stream
        .write_all(format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n{header}\r\n").as_bytes())
        .await?;
    // A byte at a time, since what follows is the host's.
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_PROXY_ANSWER_BYTES {
        head.push(stream.read_u8().await?);
    }
    let head = String::from_utf8_lossy(&head);
    match head.split_whitespace().nth(1).and_then(|status| status.parse::<u16>().ok()) {
        Some(200..300) if head.ends_with("\r\n\r\n") => Ok(()),
        status => Err(DialError::Failed(format!(
            "the gateway's proxy answered with the HTTP status {}",
            status.unwrap_or_default()
        ))),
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
