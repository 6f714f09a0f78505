//! Logs what a process prints, within a bound.

use std::collections::VecDeque;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::Instant;

const KEPT_BYTES: usize = 64 * 1024;
/// A process that stays alive is heard this long after it starts to print.
const LOG_DELAY: Duration = Duration::from_secs(2);

/// Reads until the last writer is gone, so that no process ever blocks on printing.
pub(super) async fn log(
    source: String,
    mut stderr: impl AsyncRead + Unpin,
    secret: Option<SecretString>,
) {
    let mut chunk = Vec::new();
    let mut open = true;
    while open {
        let mut tail = VecDeque::new();
        let mut printed = 0;
        let mut due = None;
        loop {
            // Most calls print nothing, and pay for no large buffer.
            chunk.reserve(if printed == 0 { 256 } else { KEPT_BYTES });
            let read = stderr.read_buf(&mut chunk);
            let read = match due {
                Some(due) if Instant::now() >= due => break,
                Some(due) => tokio::time::timeout_at(due, read).await,
                None => Ok(read.await),
            };
            match read {
                Ok(Ok(size @ 1..)) => printed += size,
                Ok(_) => open = false,
                Err(_due) => break,
            }
            if !open {
                break;
            }
            due.get_or_insert_with(|| Instant::now() + LOG_DELAY);
            tail.extend(&chunk);
            chunk.clear();
            tail.drain(..tail.len().saturating_sub(KEPT_BYTES));
        }
        if printed > 0 {
            let dropped_bytes = Some(printed - tail.len()).filter(|&bytes| bytes > 0);
            let mut text = String::from_utf8_lossy(tail.make_contiguous());
            if let Some(secret) = &secret {
                text = text.replace(secret.expose_secret(), "[secret]").into();
            }
            tracing::info!(dropped_bytes, "{source} printed {:?}", text.trim_end());
        }
    }
}
