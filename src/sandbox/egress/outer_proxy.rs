//! The proxy through which the gateway itself reaches hosts.

use std::io;
use std::sync::LazyLock;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::model::network::Destination;

const MAX_ANSWER_BYTES: usize = 8 << 10;

static PROXIES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);

/// The proxy that the gateway's own variables name for it.
pub(super) fn proxy_for(scheme: &str, to: &Destination) -> Option<Intercept> {
    let uri = format!("{scheme}://{to}").parse().ok().filter(|_| !to.host.is_loopback())?;
    PROXIES.intercept(&uri)
}

pub(super) async fn open_tunnel(
    stream: &mut TcpStream,
    proxy: &Intercept,
    to: &Destination,
) -> io::Result<()> {
    let credentials = proxy.basic_auth().and_then(|value| value.to_str().ok());
    let header = credentials.map_or(String::new(), |it| format!("Proxy-Authorization: {it}\r\n"));
    stream
        .write_all(format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n{header}\r\n").as_bytes())
        .await?;
    // A byte at a time, since what follows is the host's.
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_ANSWER_BYTES {
        head.push(stream.read_u8().await?);
    }
    let head = String::from_utf8_lossy(&head);
    match head.split_whitespace().nth(1).and_then(|status| status.parse::<u16>().ok()) {
        Some(200..300) if head.ends_with("\r\n\r\n") => Ok(()),
        status => Err(io::Error::other(format!(
            "the gateway's proxy answered with the HTTP status {}",
            status.unwrap_or_default()
        ))),
    }
}
