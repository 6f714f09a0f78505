//! Logs what a process prints, within a bound.

use std::collections::VecDeque;
use std::mem::{replace, take};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use tracing::Span;

use super::os::Stderr;
use crate::model::Secrets;
use crate::sys::text::printable;

const KEPT_BYTES: usize = 64 * 1024;
/// A process that stays alive is heard this long after it starts to print.
const LOG_DELAY: Duration = Duration::from_secs(2);

/// The end of what was printed since the last log line.
pub(super) struct Printed {
    source: String,
    is_server: bool,
    /// Kept out of the log.
    secrets: watch::Receiver<Secrets>,
    /// The call that a lasting process was last given, which its lines are put down to.
    pub(super) latest_call: watch::Sender<Span>,
    /// What may be the start of a secret, and waits for what follows it.
    unsettled: Vec<u8>,
    tail: VecDeque<u8>,
    dropped_bytes: usize,
    /// What was logged last.
    pub(super) last_words: String,
}

impl Printed {
    pub(super) fn by(source: &str, secrets: watch::Receiver<Secrets>) -> Self {
        Self {
            source: source.to_owned(),
            is_server: false,
            secrets,
            latest_call: watch::Sender::new(Span::current()),
            unsettled: Vec::new(),
            tail: VecDeque::new(),
            dropped_bytes: 0,
            last_words: String::new(),
        }
    }

    pub(super) fn by_server(source: &str, secrets: watch::Receiver<Secrets>) -> Self {
        Self { is_server: true, ..Self::by(source, secrets) }
    }

    /// Reads on, so that no process blocks on printing, until the last writer is gone or `stop`
    /// resolves. In the second case the stream is handed back.
    pub(super) async fn log(&mut self, mut stderr: Stderr, stop: impl Future) -> Option<Stderr> {
        let mut stop = std::pin::pin!(stop);
        // Most processes print little, and pay for no large buffer.
        let mut chunk = Vec::with_capacity(256);
        let (mut due, mut call) = (None, self.latest_call.borrow().clone());
        let still_open = loop {
            tokio::select! {
                biased;
                _ = &mut stop => break true,
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                    self.flush_lines(&call);
                    due = None;
                }
                read = stderr.read_buf(&mut chunk) => {
                    let Ok(bytes @ 1..) = read else { break false };
                    let latest = self.latest_call.borrow().clone();
                    // By id, since a span that is absent is unequal to itself.
                    if latest.id() != call.id() {
                        self.flush_lines(&replace(&mut call, latest));
                    }
                    due.get_or_insert_with(|| Instant::now() + LOG_DELAY);
                    self.unsettled.extend_from_slice(&chunk);
                    let settled = self.secrets.borrow().settled_length(&self.unsettled);
                    self.settle(settled);
                    chunk.clear();
                    chunk.reserve(KEPT_BYTES.min(4 * bytes));
                }
            }
        };
        self.settle(self.unsettled.len());
        call.in_scope(|| self.flush());
        still_open.then_some(stderr)
    }

    fn flush_lines(&mut self, call: &Span) {
        let settled = self.secrets.borrow().settled_lines(&self.unsettled);
        self.settle(settled);
        call.in_scope(|| self.flush());
    }

    /// Secrets are masked before anything is cut, since a part of one could not be known.
    fn settle(&mut self, bytes: usize) {
        let rest = bytes..self.unsettled.len();
        let masked = self.secrets.borrow().mask_bytes(&self.unsettled, &[rest]);
        self.unsettled.drain(..bytes);
        self.keep(&masked);
    }

    fn keep(&mut self, chunk: &[u8]) {
        self.tail.extend(chunk);
        let excess = self.tail.len().saturating_sub(KEPT_BYTES);
        self.tail.drain(..excess);
        self.dropped_bytes += excess;
    }

    fn flush(&mut self) {
        if self.tail.is_empty() {
            return;
        }
        let text = String::from_utf8_lossy(&Vec::from(take(&mut self.tail))).into_owned();
        let dropped_bytes = Some(take(&mut self.dropped_bytes)).filter(|&bytes| bytes > 0);
        let message = format_args!("{} printed {:?}", self.source, text.trim_end());
        // A target of its own lets a one-shot command leave out a server's chatter.
        if self.is_server {
            tracing::info!(target: "rappmcp::backends::upstream", dropped_bytes, "{message}");
        } else if tracing::enabled!(target: "printed_lines", tracing::Level::INFO) {
            let lines: String =
                text.trim_end().lines().map(|it| format!("\n  | {}", printable(it))).collect();
            tracing::info!(target: "printed_lines", dropped_bytes, "{} printed:{lines}", self.source);
        } else {
            tracing::info!(dropped_bytes, "{message}");
        }
        self.last_words = text;
    }
}

#[cfg(test)]
mod tests;
