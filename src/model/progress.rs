//! What a tool says while it runs.

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

const MAX_QUEUED_PROGRESS: usize = 128;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) done: f64,
    pub(crate) total: Option<f64>,
    pub(crate) message: Option<String>,
}

impl Progress {
    pub(crate) fn note(message: &str) -> Self {
        Self { done: 0.0, total: None, message: Some(message.to_owned()) }
    }

    /// Reports that the receiver cannot keep up with are dropped, so that no tool waits for it.
    pub(crate) fn channel() -> (mpsc::Sender<Self>, mpsc::Receiver<Self>) {
        mpsc::channel(MAX_QUEUED_PROGRESS)
    }
}
