//! An HTTP proxy, for programs whose resolver cannot be answered. It allows no more than a socket does.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::body::Body;
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::sync::Mutex;

use super::connection::{Broken, carry};
use super::relay::Relay;
use super::serving::{own_answer, refusal, serve_requests};
use super::session::{Passage, Session};
use crate::model::network::{Destination, Host};

/// Nothing listens there. The broker knows a connection to it by this address.
pub(in crate::sandbox) const PROXY_ADDRESS: SocketAddr =
    SocketAddr::new(IpAddr::V4(Ipv4Addr::new(198, 18, 0, 1)), 3128);
const PROXY_URL: &str = "http://198.18.0.1:3128";
const LOOPBACK: &str = "localhost,.localhost,127.0.0.1,127.0.0.0/8,0.0.0.0,::1";

pub(in crate::sandbox) fn variables() -> Vec<(String, String)> {
    // A call reaches its own servers by the machine's name too, and only without the proxy.
    let machine = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let direct = format!("{LOOPBACK},{}", machine.trim());
    let all = [
        ("HTTPS_PROXY", PROXY_URL),
        ("HTTP_PROXY", PROXY_URL),
        ("ALL_PROXY", ""),
        ("NO_PROXY", direct.trim_end_matches(',')),
    ];
    // Programs differ in the case that they read.
    let in_both_cases = |(name, value): (&str, &str)| {
        [name.to_owned(), name.to_lowercase()].map(|name| (name, value.to_owned()))
    };
    all.into_iter().flat_map(in_both_cases).collect()
}

#[derive(Default)]
enum Use {
    #[default]
    None,
    /// For the last request, with its scheme and host. The next may be for another.
    Relay(bool, Destination, Box<Relay>),
    Tunnel(Passage, OnUpgrade),
}

pub(in crate::sandbox) async fn serve(
    session: &Arc<Session>,
    client: TcpStream,
) -> Result<(), Broken> {
    let used = Mutex::<Use>::default();
    serve_requests(client, |request| async { used.lock().await.answer(session, request).await })
        .await;
    match used.into_inner() {
        Use::None => {}
        Use::Relay(_, _, relay) => relay.finish().await,
        Use::Tunnel(passage, upgrade) => {
            let upgraded = upgrade.await.map_err(|_| Broken)?;
            let parts = upgraded.downcast::<TokioIo<TcpStream>>().map_err(|_| Broken)?;
            carry(passage, parts.io.into_inner(), parts.read_buf.into(), None).await?;
        }
    }
    Ok(())
}

impl Use {
    async fn answer(
        &mut self,
        session: &Arc<Session>,
        mut request: Request<Incoming>,
    ) -> hyper::Result<Response<Body>> {
        let Some(asked) = destination(request.uri()) else {
            return Ok(own_answer(StatusCode::BAD_REQUEST, "A proxy needs a whole http(s) URL."));
        };
        let is_tls = request.uri().scheme_str() == Some("https");
        let is_tunnel = request.method() == Method::CONNECT;
        if let Self::Relay(was_tls, before, relay) = self
            && (*was_tls, &*before, false) == (is_tls, &asked, is_tunnel)
        {
            return relay.forward(request).await;
        }
        let passage = match session.admit(asked.clone(), std::iter::empty()) {
            Ok(passage) => passage,
            Err(obstacle) => return Ok(refusal(session, &obstacle)),
        };
        if is_tunnel {
            *self = Self::Tunnel(passage, hyper::upgrade::on(&mut request));
            return Ok(Response::default());
        }
        let mut relay =
            if is_tls { Relay::encrypted(passage) } else { Relay::plain(passage, None) };
        let response = relay.forward(request).await;
        *self = Self::Relay(is_tls, asked, relay.into());
        response
    }
}

fn destination(uri: &Uri) -> Option<Destination> {
    let port = match uri.scheme_str() {
        None => uri.port_u16()?,
        Some("http" | "ws") => uri.port_u16().unwrap_or(80),
        Some("https") => uri.port_u16().unwrap_or(443),
        Some(_) => return None,
    };
    Some(Destination { host: Host::parse(uri.host()?)?, port })
}
