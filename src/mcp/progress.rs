//! Tells a client that asked for progress how its call is going.

use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

use crate::model::Progress;

/// A silent call is reported this often, which keeps clients and proxies waiting.
const HEARTBEAT: Duration = Duration::from_secs(2);
/// Progress must rise with every notice, even one that has none to report.
const SMALLEST_STEP: f64 = 0.001;

/// Returns when the call has dropped its sender and all that it sent has gone out.
pub(super) async fn relay(
    mut reports: mpsc::Receiver<Progress>,
    context: &RequestContext<RoleServer>,
) {
    let Some(token) = context.meta.get_progress_token() else { return };
    let started = Instant::now();
    let mut last: Option<(f64, Option<f64>)> = None;
    loop {
        let Progress { done, total, message } = match timeout(HEARTBEAT, reports.recv()).await {
            Ok(Some(report)) => report,
            Ok(None) => return,
            Err(_silent) => Progress {
                done: SMALLEST_STEP,
                total: last.and_then(|(_, total)| total),
                message: Some(format!("still working after {} s", started.elapsed().as_secs())),
            },
        };
        let done = match last {
            Some((before, _)) if done <= before => (before + SMALLEST_STEP).max(before.next_up()),
            _ => done,
        };
        last = Some((done, total));
        let mut notice = ProgressNotificationParam::new(token.clone(), done);
        (notice.total, notice.message) = (total, message);
        if context.peer.notify_progress(notice).await.is_err() {
            return;
        }
    }
}
