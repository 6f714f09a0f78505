//! Passes HTTP requests on to one host, checking each.

use axum::body::Body;
use futures_util::future::OptionFuture;
use hyper::body::{Body as _, Incoming};
use hyper::client::conn::http1::SendRequest;
use hyper::header::{self, HeaderValue};
use hyper::http::uri::Authority;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::dial::DialError;
use super::host_connection::HostConnection;
use super::serving::{refusal, serve_requests};
use super::session::Passage;
use super::{keys, masking, own_servers, websocket};
use crate::model::Secrets;
use crate::model::network::{Destination, Obstacle};
use crate::sys::lane::finished;

pub(super) struct Relay {
    pub(super) passage: Passage,
    is_tls: bool,
    /// Made before the program spoke, and not yet used.
    dialed: Option<TcpStream>,
    /// Likewise, so that the two handshakes take their time side by side.
    head_start: Option<(Destination, AbortOnDropHandle<Result<HostConnection, DialError>>)>,
    host: Option<HostConnection>,
    /// The program's side and the host's, with what to mask, once both have agreed on a WebSocket.
    upgrade: Option<(OnUpgrade, OnUpgrade, Secrets)>,
}

impl Relay {
    pub(super) fn plain(passage: Passage, dialed: Option<TcpStream>) -> Self {
        Self { passage, is_tls: false, dialed, head_start: None, host: None, upgrade: None }
    }

    pub(super) fn encrypted(passage: Passage) -> Self {
        let to = passage.destination.clone();
        let begun = tokio::spawn(HostConnection::encrypted(passage.session.clone(), to.clone()));
        let head_start = Some((to, AbortOnDropHandle::new(begun)));
        Self { is_tls: true, head_start, ..Self::plain(passage, None) }
    }

    pub(super) async fn serve(self, client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) {
        let relay = Mutex::new(self);
        serve_requests(client, |request| async { relay.lock().await.forward(request).await }).await;
        relay.into_inner().finish().await;
    }

    /// Carries the WebSocket that the last request opened, if it did.
    pub(super) async fn finish(mut self) {
        if let Some((client, host, secrets)) = self.upgrade.take()
            && let Ok((client, host)) = tokio::try_join!(client, host)
        {
            let _ = websocket::carry(TokioIo::new(client), TokioIo::new(host), &secrets).await;
        }
    }

    /// An error closes the program's connection, as the host closed ours.
    pub(super) async fn forward(
        &mut self,
        mut request: Request<Incoming>,
    ) -> hyper::Result<Response<Body>> {
        let upgrade = hyper::upgrade::on(&mut request);
        let (sender, secrets) = match self.prepare(&mut request).await {
            Ok(ready) => ready,
            Err(obstacle) => return Ok(refusal(&self.passage.session, &obstacle)),
        };
        let mut response = sender.send_request(request).await?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            self.upgrade = Some((upgrade, hyper::upgrade::on(&mut response), secrets.clone()));
        }
        Ok(masking::mask(response, secrets).unwrap_or_else(|why| {
            let obstacle = self.passage.failure(why);
            refusal(&self.passage.session, &obstacle)
        }))
    }

    /// Gives where to send it, and what to mask in the response.
    async fn prepare(
        &mut self,
        request: &mut Request<Incoming>,
    ) -> Result<(&mut SendRequest<Incoming>, Secrets), Obstacle> {
        self.confirm_host(request)?;
        normalize(request).map_err(|why| self.passage.refusal(why))?;
        let Passage { session, destination, .. } = &self.passage;
        let is_private = self.is_tls || destination.host.is_loopback();
        let secrets = keys::insert(request, session, destination, is_private);
        let secrets = secrets.map_err(|why| self.passage.refusal(why))?;

        let kept = OptionFuture::from(self.host.take().map(HostConnection::when_ready)).await;
        let host = match kept.flatten() {
            Some(host) => host,
            None => self.connect().await?,
        };
        let host = self.host.insert(host);
        // A server that ignores such a body would read it, and the next request, as one request.
        host.is_spent = !request.body().is_end_stream()
            && ![Method::POST, Method::PUT, Method::PATCH].contains(request.method());
        if let Some(proxy) = &host.proxy {
            let whole = format!("http://{}{}", self.passage.destination, request.uri());
            *request.uri_mut() = whole.parse().map_err(|_| self.passage.refusal("a bad URL"))?;
            let credentials = proxy.basic_auth().cloned();
            request.headers_mut().extend(credentials.map(|it| (header::PROXY_AUTHORIZATION, it)));
        }
        Ok((&mut host.sender, secrets))
    }

    fn confirm_host(&mut self, request: &Request<Incoming>) -> Result<(), Obstacle> {
        let headers = request.headers().get_all(header::HOST).iter().map(HeaderValue::as_bytes);
        for claimed in headers.chain(request.uri().authority().map(|it| it.as_str().as_bytes())) {
            let claimed = Authority::try_from(claimed).ok().filter(|it| !it.as_str().contains('@'));
            self.passage.confirm(claimed.as_ref().map_or("", Authority::host))?;
        }
        Ok(())
    }

    async fn connect(&mut self) -> Result<HostConnection, Obstacle> {
        let (session, to) = (self.passage.session.clone(), self.passage.destination.clone());
        if let Some((_, begun)) = self.head_start.take().filter(|(meant, _)| *meant == to)
            && let Some(host) = self.passage.settle(finished(begun).await)?.when_ready().await
        {
            return Ok(host);
        }
        if self.is_tls {
            return self.passage.settle(HostConnection::encrypted(session, to).await);
        }
        let (stream, proxy) = match self.dialed.take() {
            Some(stream) => (stream, None),
            None => self.passage.settle(session.dialer.dial_for_http(&to).await)?,
        };
        let is_for_a_key = to.host.is_loopback() && self.passage.may_take_a_key();
        if is_for_a_key && own_servers::is_a_calls(to.port) {
            return Err(self.passage.refusal("a tool has had that port, so no key goes there"));
        }
        self.passage.settle(HostConnection::over(stream, proxy).await)
    }
}

/// Leaves the host only one way to read the request, and no way out of HTTP/1 but a WebSocket.
fn normalize(request: &mut Request<Incoming>) -> Result<(), &'static str> {
    if request.method() == Method::CONNECT {
        return Err("a listed host cannot be used as a proxy");
    }
    let uri = request.uri().clone();
    let path = uri.path_and_query().cloned();
    *request.uri_mut() = path.map_or_else(Uri::default, Into::into);
    let headers = request.headers_mut();
    if let Some(host) = uri.authority().and_then(|it| it.as_str().parse().ok()) {
        headers.entry(header::HOST).or_insert(host);
    }
    let codings: Vec<_> = headers.get_all(header::TRANSFER_ENCODING).iter().collect();
    match codings[..] {
        [] => {}
        [only] if only.as_bytes().eq_ignore_ascii_case(b"chunked") => {
            headers.remove(header::CONTENT_LENGTH);
        }
        _ => return Err("a request's Transfer-Encoding must be `chunked` alone"),
    }
    let is_websocket = |it: &HeaderValue| it.as_bytes().eq_ignore_ascii_case(b"websocket");
    if !headers.get_all(header::UPGRADE).iter().all(is_websocket) {
        headers.remove(header::UPGRADE);
    }
    for name in ["expect", "proxy-authorization", "proxy-connection"] {
        headers.remove(name);
    }
    Ok(())
}
