//! A line on the terminal while tools load, so that a slow import does not look like a hang.

use std::io::{self, Write};
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::timeout;

use super::screen::takes_escapes;
use crate::catalog::{Catalog, Snapshot, SnapshotHandle};
use crate::config::Config;
use crate::model::Subject;

/// Also how long a scan may take before anything is shown.
const REFRESH: Duration = Duration::from_millis(500);
const CLEAR_LINE: &str = "\r\x1b[K";

/// Waits for every scan of `handle`.
pub(super) async fn scanned(handle: &SnapshotHandle) -> Arc<Snapshot> {
    until(handle, handle.complete()).await
}

/// A snapshot for each role, taken one at a time so that no scan times out for want of a core.
pub(super) async fn every_role(catalog: &Catalog, config: &Config) -> Vec<Arc<Snapshot>> {
    let mut snapshots = Vec::new();
    for tenant_role in config.tenant_roles() {
        snapshots.push(scanned(&catalog.snapshots(&tenant_role, None, Subject::local())).await);
    }
    snapshots
}

/// Tells how far `handle` has come until it is `ready`, and leaves nothing on the screen.
pub(super) async fn until<T>(handle: &SnapshotHandle, ready: impl Future<Output = T>) -> T {
    if !takes_escapes(&io::stderr()) {
        return ready.await;
    }
    let show = |text: &str| drop(write!(io::stderr(), "{CLEAR_LINE}{text}"));
    let (started, mut ready) = (Instant::now(), pin!(ready));
    let mut waited = timeout(REFRESH, &mut ready).await;
    loop {
        if let Ok(outcome) = waited {
            return outcome;
        }
        let (found, seconds) = (handle.so_far().tools().len(), started.elapsed().as_secs());
        show(&format!("Loading tools: {found} so far, {seconds} s"));
        waited = timeout(REFRESH, &mut ready).await;
        show("");
    }
}
