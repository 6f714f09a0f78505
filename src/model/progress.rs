//! What a tool says while it runs.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::Secrets;

const MAX_QUEUED_PROGRESS: usize = 128;
const MAX_MESSAGE_CHARACTERS: usize = 1000;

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

/// Where a backend sends one call's progress.
#[derive(Clone)]
pub(crate) struct Reporter {
    caller: mpsc::WeakSender<Progress>,
    secrets: Secrets,
}

impl Reporter {
    pub(crate) fn new(caller: &mpsc::Sender<Progress>, secrets: Secrets) -> Self {
        Self { caller: caller.downgrade(), secrets }
    }

    pub(crate) fn report(&self, progress: Progress) {
        let Some(caller) = self.caller.upgrade() else { return };
        let message = progress.message.map(|text| {
            let cut = text.char_indices().nth(MAX_MESSAGE_CHARACTERS).map_or(text.len(), |it| it.0);
            let seen = &text.as_bytes()[..text.len().min(cut + self.secrets.margin())];
            let masked = self.secrets.mask_bytes(seen, &[Range { start: cut, end: seen.len() }]);
            String::from_utf8_lossy(&masked).into_owned()
        });
        drop(caller.try_send(Progress { message, ..progress }));
    }
}
