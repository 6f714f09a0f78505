//! Serves one caller on standard input and output.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio_util::sync::CancellationToken;

use super::handler::{Ending, Handler, StdioClient};
use super::lines::Lines;
use crate::gateway::Gateway;
use crate::identity::Credential;
use crate::model::names::TenantName;
use crate::sys::os::Stops;

/// After input closes, calls get this long to answer a script that piped in its requests.
const CLOSING_GRACE: Duration = Duration::from_secs(1);
/// How long the errors of stopped calls may take to go out.
const LAST_WORDS: Duration = Duration::from_millis(300);

/// Returns when the client has gone, or on a signal.
pub(crate) async fn serve(
    gateway: Arc<Gateway>,
    credential: Arc<Credential>,
    tenant: TenantName,
) -> io::Result<()> {
    let (mut stops, closed, ending) = (Stops::listen()?, CancellationToken::new(), Ending::new());
    let transport = Lines::on_stdio(tenant, closed.clone());
    let client = StdioClient { credential, is_backed_up: transport.is_backed_up() };
    let _close_on_return = ending.calls.drop_guard_ref();
    let session = async {
        match Handler::new(gateway, Some(client), &ending).serve(transport).await {
            Ok(service) => service.waiting().await.map(drop).map_err(io::Error::other),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(io::Error::other(error)),
        }
    };
    let stopped = async {
        tokio::select! {
            () = stops.next() => {}
            () = closed.cancelled() => tokio::time::sleep(CLOSING_GRACE).await,
        }
        ending.calls.cancel();
        tokio::time::sleep(LAST_WORDS).await;
    };
    tokio::select! {
        ended = session => ended,
        () = stopped => Ok(()),
    }
}
