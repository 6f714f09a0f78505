//! Serves one caller on standard input and output.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio_util::sync::CancellationToken;

use super::handler::Handler;
use super::lines::Lines;
use crate::gateway::Gateway;
use crate::identity::Caller;

/// After input closes, calls get this long to answer a script that piped in its requests.
const CLOSING_GRACE: Duration = Duration::from_secs(1);
/// How long the errors of stopped calls may take to go out.
const LAST_WORDS: Duration = Duration::from_millis(300);

/// Returns when the client has gone, or `stop` resolves.
pub(crate) async fn serve(
    gateway: Arc<Gateway>,
    caller: Caller,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    let (closed, closing) = (CancellationToken::new(), CancellationToken::new());
    let transport = Lines::on_stdio(closed.clone());
    let _close_on_return = closing.drop_guard_ref();
    let session = async {
        match (Handler { gateway, caller, closing: closing.clone() }).serve(transport).await {
            Ok(service) => service.waiting().await.map(drop).map_err(io::Error::other),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(io::Error::other(error)),
        }
    };
    let ending = async {
        tokio::select! {
            () = stop => {}
            () = closed.cancelled() => tokio::time::sleep(CLOSING_GRACE).await,
        }
        closing.cancel();
        tokio::time::sleep(LAST_WORDS).await;
    };
    tokio::select! {
        ended = session => ended,
        () = ending => Ok(()),
    }
}
