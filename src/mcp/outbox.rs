//! Writes messages to standard output, and says when too many wait for a client that does not read.

use std::io;
use std::sync::{Arc, Mutex};

use rmcp::model::ServerJsonRpcMessage;
use rmcp::transport::io::StdioWriter;
use tokio::io::AsyncWriteExt;
use tokio::sync::watch;

use crate::sys::sync::lock;

/// Past this, no call starts and no message is read until the client has caught up.
const MAX_UNSENT_BYTES: usize = 32 << 20;

pub(super) struct Outbox {
    output: tokio::sync::Mutex<StdioWriter>,
    unsent_bytes: Mutex<usize>,
    pub(super) is_backed_up: watch::Sender<bool>,
}

struct Unsent {
    outbox: Arc<Outbox>,
    line: Vec<u8>,
}

impl Outbox {
    pub(super) fn new(output: StdioWriter) -> Arc<Self> {
        let (unsent_bytes, is_backed_up) = Default::default();
        Arc::new(Self { output: output.into(), unsent_bytes, is_backed_up })
    }

    pub(super) async fn send(self: Arc<Self>, message: ServerJsonRpcMessage) -> io::Result<()> {
        let mut line = serde_json::to_vec(&message)?;
        drop(message);
        line.push(b'\n');
        // Growing may have left it twice as large.
        line.shrink_to_fit();
        self.count(|unsent| unsent + line.len());
        let unsent = Unsent { outbox: self.clone(), line };
        let mut output = self.output.lock().await;
        output.write_all(&unsent.line).await?;
        output.flush().await
    }

    pub(super) async fn flush(&self) -> io::Result<()> {
        self.output.lock().await.flush().await
    }

    fn count(&self, change: impl FnOnce(usize) -> usize) {
        let mut unsent = lock(&self.unsent_bytes);
        *unsent = change(*unsent);
        let now = *unsent > MAX_UNSENT_BYTES;
        self.is_backed_up.send_if_modified(|before| std::mem::replace(before, now) != now);
    }
}

impl Drop for Unsent {
    fn drop(&mut self) {
        self.outbox.count(|unsent| unsent - self.line.len());
    }
}
