//! Carries one allowed connection: as it is, or request by request where that is needed.

use std::io::{self, Cursor};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use super::greeting::{FirstLine, Greeting};
use super::relay::Relay;
use super::session::Passage;
use crate::model::network::Obstacle;

const BUFFER_BYTES: usize = 32 << 10;
const HTTP_PORT: u16 = 80;
const HTTPS_PORT: u16 = 443;

/// It ended early, and the program must not take that for a clean end.
pub(in crate::sandbox) struct Broken;

impl From<io::Error> for Broken {
    fn from(_: io::Error) -> Self {
        Self
    }
}

impl From<Obstacle> for Broken {
    fn from(_reported: Obstacle) -> Self {
        Self
    }
}

/// `early` has been read from `client` already.
pub(in crate::sandbox) async fn carry(
    mut passage: Passage,
    mut client: TcpStream,
    mut early: Vec<u8>,
    mut host: Option<TcpStream>,
) -> Result<(), Broken> {
    let port = passage.destination.port;
    // Elsewhere the host may speak first, as MySQL and SMTP do.
    if host.is_none() && !passage.may_take_a_key() && ![HTTP_PORT, HTTPS_PORT].contains(&port) {
        host = Some(passage.dial().await?);
    }
    let greeting = tokio::select! {
        biased;
        greeting = read_greeting(&mut client, &mut early) => greeting?,
        () = has_spoken(host.as_ref()) => Some(Greeting::Other),
    };
    match &greeting {
        None if host.is_none() => return Ok(()),
        Some(Greeting::Tls(Some(name))) => passage.confirm(name)?,
        Some(Greeting::Malformed) => Err(passage.refusal("its greeting cannot be read"))?,
        Some(Greeting::Other) if port == HTTP_PORT || passage.may_take_a_key() => {
            Err(passage.refusal("only HTTP/1 and HTTPS may go there"))?;
        }
        _ => {}
    }
    match greeting {
        Some(Greeting::Http) => Relay::plain(passage, host).serve(replaying(early, client)).await,
        Some(Greeting::Tls(_)) if passage.may_take_a_key() => {
            let mut relay = Relay::encrypted(passage);
            let client = stand_in(&mut relay.passage, replaying(early, client)).await?;
            relay.serve(client).await;
        }
        _ => {
            let host = match host {
                Some(host) => host,
                None => passage.dial().await?,
            };
            tunnel(&mut passage, early, client, host).await?;
        }
    }
    Ok(())
}

/// `None` if the program closed its end without a word.
async fn read_greeting(
    client: &mut TcpStream,
    bytes: &mut Vec<u8>,
) -> io::Result<Option<Greeting>> {
    loop {
        if let Some(greeting) = Greeting::of(bytes) {
            return Ok(Some(greeting));
        }
        bytes.reserve(4096);
        if client.read_buf(bytes).await? == 0 {
            return Ok((!bytes.is_empty()).then_some(Greeting::Malformed));
        }
    }
}

async fn has_spoken(host: Option<&TcpStream>) {
    match host {
        Some(host) => drop(host.peek(&mut [0]).await),
        None => std::future::pending().await,
    }
}

fn replaying(early: Vec<u8>, client: TcpStream) -> impl AsyncRead + AsyncWrite + Send + Unpin {
    let (reading, writing) = client.into_split();
    tokio::io::join(Cursor::new(early).chain(reading), writing)
}

/// Ends the program's TLS here, in the host's name.
async fn stand_in<T: AsyncRead + AsyncWrite + Unpin>(
    passage: &mut Passage,
    client: T,
) -> Result<tokio_rustls::server::TlsStream<T>, Broken> {
    let authority = passage.session.egress.authority().ok_or(Broken)?;
    let config = authority.acting_as(&passage.destination.host);
    let config = config.map_err(|error| passage.failure(error.to_string()))?;
    let accepted = TlsAcceptor::from(config).accept(client).await;
    Ok(accepted.map_err(|error| {
        passage.failure(format!(
            "the program broke off TLS with the gateway ({error}). For a secret's host it must \
             speak HTTP/1.1, and trust the certificates in SSL_CERT_FILE"
        ))
    })?)
}

async fn tunnel(
    passage: &mut Passage,
    mut bytes: Vec<u8>,
    mut client: TcpStream,
    mut host: TcpStream,
) -> Result<(), Broken> {
    let ((mut from_client, mut to_client), (from_host, mut to_host)) =
        (client.split(), host.split());
    let outward = async {
        let mut first_line = FirstLine::default();
        loop {
            if first_line.is_request(&bytes) {
                return Err(passage.refusal("a request's first line came in pieces").into());
            }
            // A host that has stopped reading may still have an answer to give.
            if to_host.write_all(&bytes).await.is_err() {
                return Ok(());
            }
            bytes.clear();
            bytes.reserve(BUFFER_BYTES);
            if from_client.read_buf(&mut bytes).await? == 0 {
                let _ = to_host.shutdown().await;
                return Ok::<_, Broken>(());
            }
        }
    };
    let inward = async {
        let mut from_host = tokio::io::BufReader::with_capacity(BUFFER_BYTES, from_host);
        tokio::io::copy_buf(&mut from_host, &mut to_client).await?;
        Ok(to_client.shutdown().await?)
    };
    tokio::try_join!(outward, inward).map(drop)
}
