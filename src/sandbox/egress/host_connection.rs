//! The gateway's own HTTP/1 connection to a host.

use std::io;
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::task::AbortOnDropHandle;

use super::dial::DialError;
use super::session::Session;
use crate::model::network::Destination;

/// For each direction. A message's head must fit.
pub(super) const BUFFER_BYTES: usize = 128 << 10;

pub(super) struct HostConnection {
    pub(super) sender: SendRequest<Incoming>,
    /// Set where it leads to the gateway's own proxy.
    pub(super) proxy: Option<Intercept>,
    pub(super) is_spent: bool,
    _driver: AbortOnDropHandle<hyper::Result<()>>,
}

impl HostConnection {
    pub(super) async fn over(
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        proxy: Option<Intercept>,
    ) -> Result<Self, DialError> {
        let mut builder = Builder::new();
        builder.preserve_header_case(true).title_case_headers(true).max_buf_size(BUFFER_BYTES);
        let (sender, connection) =
            builder.handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
        let _driver = AbortOnDropHandle::new(tokio::spawn(connection.with_upgrades()));
        Ok(Self { sender, proxy, is_spent: false, _driver })
    }

    pub(super) async fn encrypted(
        session: Arc<Session>,
        to: Destination,
    ) -> Result<Self, DialError> {
        Self::over(session.dialer.dial_for_https(&to).await?, None).await
    }

    /// `None` if it cannot take another request.
    pub(super) async fn when_ready(mut self) -> Option<Self> {
        (!self.is_spent && self.sender.ready().await.is_ok()).then_some(self)
    }
}
