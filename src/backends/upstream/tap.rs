//! Takes a server's notifications off the wire as they arrive.
//!
//! rmcp would start a task for each, so progress could come out of order or after its result, and
//! a flood would have no bound.

use std::collections::HashMap;
use std::sync::Arc;

use rmcp::RoleClient;
use rmcp::model::{
    ClientJsonRpcMessage, GetExtensions, GetMeta, JsonRpcMessage, ProgressToken,
    ServerJsonRpcMessage, ServerNotification,
};
use rmcp::transport::Transport;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::model::Progress;
use crate::model::Reporter;

/// A server that asks faster than it reads our answers is not answered.
const MAX_OPEN_QUESTIONS: usize = 64;

/// What the one who keeps a connection waits for.
#[derive(Default)]
pub(super) struct Events {
    /// The tools may have changed, or the server may be gone.
    pub(super) list_again: Notify,
    pub(super) closed: CancellationToken,
}

pub(super) struct Tap<T> {
    transport: T,
    events: Arc<Events>,
    /// Each came among its request's extensions.
    reporters: HashMap<ProgressToken, Reporter>,
    room_for_questions: Arc<Semaphore>,
    open_questions: Vec<OwnedSemaphorePermit>,
}

impl<T> Tap<T> {
    pub(super) fn new(transport: T, events: Arc<Events>) -> Self {
        Self {
            transport,
            events,
            reporters: HashMap::new(),
            room_for_questions: Semaphore::new(MAX_OPEN_QUESTIONS).into(),
            open_questions: Vec::new(),
        }
    }

    /// Gives back what rmcp still has to see.
    fn take(&mut self, message: ServerJsonRpcMessage) -> Option<ServerJsonRpcMessage> {
        match &message {
            JsonRpcMessage::Request(_) => {
                self.open_questions.push(self.room_for_questions.clone().try_acquire_owned().ok()?);
            }
            JsonRpcMessage::Notification(sent) => match &sent.notification {
                ServerNotification::SubscriptionsAcknowledgedNotification(_)
                | ServerNotification::CancelledNotification(_) => {}
                ServerNotification::ToolListChangedNotification(_) => {
                    self.events.list_again.notify_one();
                    return None;
                }
                ServerNotification::ProgressNotification(notice) => {
                    let report = &notice.params;
                    let reporter = self.reporters.get(&report.progress_token)?;
                    let (done, total, message) =
                        (report.progress, report.total, report.message.clone());
                    reporter.report(Progress { done, total, message });
                    return None;
                }
                _ => return None,
            },
            JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) => {}
        }
        Some(message)
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Tap<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        let mut answered = None;
        match &message {
            JsonRpcMessage::Request(sent) => {
                self.reporters.retain(|_, reporter| !reporter.is_over());
                let reporter = sent.request.extensions().get::<Reporter>().cloned();
                self.reporters.extend(sent.request.get_meta().get_progress_token().zip(reporter));
            }
            JsonRpcMessage::Notification(_) => {}
            JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) => {
                answered = self.open_questions.pop();
            }
        }
        let sent = self.transport.send(message);
        async move {
            let _until_sent = answered;
            sent.await
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            // Lets other tasks run during a flood.
            tokio::task::coop::consume_budget().await;
            let Some(message) = self.transport.receive().await else {
                self.events.closed.cancel();
                return None;
            };
            if let Some(message) = self.take(message) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.transport.close().await
    }
}
