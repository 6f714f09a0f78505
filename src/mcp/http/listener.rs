//! Accepts connections, drops those that say nothing, and stops without cutting off a request.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::header::{CONNECTION, HeaderValue};
use futures_util::TryFutureExt;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::sys::os;

/// More wait in the kernel's backlog.
const MAX_CONNECTIONS: usize = 10_000;
/// Also how long an idle connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEADER_BYTES: usize = 128 * 1024;
/// For a peer that stops reading its answer.
const STALLED_PEER_TIMEOUT: Duration = Duration::from_secs(60);
/// Running out of descriptors passes only when others are closed.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);
/// For a handshake that has begun to reach the backlog.
const HANDSHAKE_TIME: Duration = Duration::from_millis(250);

pub(super) struct Listener {
    port: TcpListener,
    connections: Connections,
}

struct Connections {
    routes: Router,
    open: TaskTracker,
    places: Arc<Semaphore>,
    /// From then on, each answer tells the peer not to use its connection again.
    draining: CancellationToken,
    /// Closes the idle ones, though a request may be on its way.
    hang_up: CancellationToken,
}

impl Listener {
    pub(super) fn new(port: TcpListener, routes: Router, draining: CancellationToken) -> Self {
        let (open, hang_up) = Default::default();
        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        Self { port, connections: Connections { routes, open, places, draining, hang_up } }
    }

    pub(super) async fn accept_until(&self, end: impl Future<Output = ()>) {
        let accept = async {
            loop {
                let place = self.connections.places.clone().acquire_owned().await.ok();
                match self.port.accept().await {
                    Ok((stream, _)) => self.connections.serve(stream, place),
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        tokio::time::sleep(ACCEPT_RETRY).await;
                    }
                }
            }
        };
        tokio::select! {
            () = accept => {}
            () = end => {}
        }
    }

    /// Closes the port and the idle connections. Gives those that remain.
    pub(super) fn close_now(self) -> TaskTracker {
        self.connections.hang_up.cancel();
        self.connections.open.close();
        self.connections.open
    }

    /// A proxy cannot tell a request that was cut off from one that ran. So each connection is
    /// either refused or served, and an idle one is left until its peer or its timeout ends it.
    pub(super) async fn close_gently(self) -> io::Result<TaskTracker> {
        if let Err(error) = os::refuse_new_connections(&self.port) {
            tracing::warn!("a connection made just as the port closes may be reset: {error}");
        }
        self.accept_until(tokio::time::sleep(HANDSHAKE_TIME)).await;
        let (port, mut backlog) = (self.port.into_std()?, Vec::new());
        while let Ok((stream, _)) = port.accept() {
            backlog.push(stream);
        }
        drop(port);
        for stream in backlog {
            stream.set_nonblocking(true)?;
            self.connections.serve(TcpStream::from_std(stream)?, None);
        }
        self.connections.open.close();
        Ok(self.connections.open)
    }
}

impl Connections {
    fn serve(&self, stream: TcpStream, place: Option<OwnedSemaphorePermit>) {
        // Without it, a streamed reply waits 40 ms for an acknowledgement.
        let _ = stream.set_nodelay(true);
        os::drop_when_stalled(&stream, STALLED_PEER_TIMEOUT);
        let routes = TowerToHyperService::new(self.routes.clone());
        let (draining, hang_up) = (self.draining.clone(), self.hang_up.clone());
        self.open.spawn(async move {
            let service = service_fn(|request| {
                routes.call(request).map_ok(|mut response| {
                    if draining.is_cancelled() {
                        response
                            .headers_mut()
                            .insert(CONNECTION, HeaderValue::from_static("close"));
                    }
                    response
                })
            });
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(HEADER_TIMEOUT)
                .max_buf_size(MAX_HEADER_BYTES)
                .serve_connection(TokioIo::new(stream), service);
            let mut connection = std::pin::pin!(connection);
            let ended = match hang_up.run_until_cancelled(connection.as_mut()).await {
                Some(ended) => ended,
                None => {
                    connection.as_mut().graceful_shutdown();
                    connection.await
                }
            };
            if let Err(error) = ended {
                tracing::debug!("a connection ended: {error}");
            }
            drop(place);
        });
    }
}
