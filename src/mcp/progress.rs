//! Keeps a client that asked for progress waiting on a long call.

use std::convert::Infallible;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use tokio::time::{Instant, sleep};

const HEARTBEAT: Duration = Duration::from_secs(2);
/// Progress must rise with every notice, and a heartbeat has none of its own to report.
const HEARTBEAT_STEP: f64 = 0.001;

/// Runs until it is dropped.
pub(super) async fn report(context: &RequestContext<RoleServer>) -> Infallible {
    let Some(token) = context.meta.get_progress_token() else {
        return std::future::pending().await;
    };
    let started = Instant::now();
    let mut progress = 0.0;
    loop {
        sleep(HEARTBEAT).await;
        progress += HEARTBEAT_STEP;
        let message = format!("still working after {} s", started.elapsed().as_secs());
        let notice = ProgressNotificationParam::new(token.clone(), progress).with_message(message);
        // A client that is gone cancels the call by other means.
        let _ = context.peer.notify_progress(notice).await;
    }
}
