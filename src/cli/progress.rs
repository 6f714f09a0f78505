//! A line on the terminal while tools load, so that a slow import does not look like a hang.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::timeout;

use super::table::takes_escapes;
use crate::catalog::{Shelf, Snapshot};

/// Also how long a scan may take before anything is shown.
const REFRESH: Duration = Duration::from_millis(500);
const CLEAR_LINE: &str = "\r\x1b[K";

/// Waits for every scan of `shelf`, and leaves nothing on the screen.
pub(super) async fn scanned(shelf: &Shelf) -> Arc<Snapshot> {
    if !takes_escapes(&io::stderr()) {
        return shelf.complete().await;
    }
    let show = |text: &str| drop(write!(io::stderr(), "{CLEAR_LINE}{text}"));
    let started = Instant::now();
    let mut waited = timeout(REFRESH, shelf.complete()).await;
    loop {
        if let Ok(snapshot) = waited {
            return snapshot;
        }
        let (found, seconds) = (shelf.current().tools().len(), started.elapsed().as_secs());
        show(&format!("Loading tools: {found} so far, {seconds} s"));
        waited = timeout(REFRESH, shelf.complete()).await;
        show("");
    }
}
