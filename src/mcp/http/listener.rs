//! Accepts connections, and drops those that say nothing.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::executor::os;

/// More wait in the kernel's backlog.
const MAX_CONNECTIONS: usize = 10_000;
/// Also how long an idle connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEADER_BYTES: usize = 128 * 1024;
/// For a peer that stops reading its answer.
const STALLED_PEER_TIMEOUT: Duration = Duration::from_secs(60);
/// Running out of descriptors passes only when others are closed.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// After `stop`, takes no new request and returns when the open ones have been answered.
pub(super) async fn serve(listener: TcpListener, routes: Router, stop: CancellationToken) {
    let (open, places) = (GracefulShutdown::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES);
    let accept = async || (places.clone().acquire_owned().await, listener.accept().await);
    while let Some((place, accepted)) = stop.run_until_cancelled(accept()).await {
        let stream = match accepted {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            }
        };
        // Without it, a streamed reply waits 40 ms for an acknowledgement.
        let _ = stream.set_nodelay(true);
        os::drop_when_stalled(&stream, STALLED_PEER_TIMEOUT);
        let connection = open.watch(
            http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes.clone())),
        );
        tokio::spawn(async move {
            if let Err(error) = connection.await {
                tracing::debug!("a connection ended: {error}");
            }
            drop(place);
        });
    }
    drop(listener);
    open.shutdown().await;
}
