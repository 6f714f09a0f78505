//! What a caller asks of the gateway, and what it gets.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::sync::{mpsc, watch};

use super::{Approval, Question};
use crate::identity::{Caller, Credential};
use crate::model::{Answer, Asker, Method, Offer, Progress, Questions, Traceparent};
use crate::sys::text::start_of;
use crate::sys::workload::Workload;

/// A caller can ask for any name at all. No tool's is this long.
const MAX_NAME_BYTES: usize = 128;
const MAX_SHOWN_URI_BYTES: usize = 1024;

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) caller: Arc<Caller>,
    /// What the caller showed, to be checked again if the call has to wait.
    pub(crate) credential: Arc<Credential>,
    pub(crate) method: Method,
    /// A tool's or a prompt's, or a URI.
    pub(crate) name: String,
    pub(crate) traceparent: Option<Traceparent>,
    /// Set only while spans are exported.
    pub(crate) arrival: Option<Arrival>,
    pub(crate) approval: Approval,
    /// `None` where the caller cannot be asked a question.
    pub(crate) asker: Option<Asker>,
    /// Answers that the caller has brought along unasked.
    pub(crate) responses: Option<Map<String, Value>>,
    pub(crate) progress: mpsc::Sender<Progress>,
    /// For a subscription.
    pub(crate) updates: Option<mpsc::Sender<String>>,
    pub(crate) workload: Workload,
    /// While this is set, the caller has too many answers left to read, and no call starts.
    pub(crate) is_backed_up: Option<watch::Receiver<bool>>,
}

/// How a request came, for its span.
#[derive(Clone)]
pub(crate) struct Arrival {
    pub(crate) is_over_http: bool,
    pub(crate) protocol_version: Option<String>,
    pub(crate) request_id: String,
}

/// Replicas pass it to each other as JSON.
#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Answer(Answer),
    /// It is absent, or hidden from the caller, who cannot tell which.
    Unknown,
    /// The request itself is at fault, for this reason.
    Invalid(String),
    /// The call is to be made again, with the person's answer.
    #[serde(skip)]
    Ask(Question),
    /// The call runs, and waits for the answers to be brought under this id.
    Paused {
        id: String,
        questions: Questions,
    },
}

impl Request {
    /// From a caller who hears nothing until the answer.
    pub(crate) fn new(
        caller: Arc<Caller>,
        credential: Arc<Credential>,
        method: Method,
        name: String,
    ) -> Self {
        Self {
            workload: Workload::new(caller.tenant_role.tenant.as_str(), 0),
            caller,
            credential,
            method,
            name,
            traceparent: None,
            arrival: None,
            approval: Approval::CannotAsk("nobody can be asked for one."),
            asker: None,
            responses: None,
            progress: Progress::channel().0,
            updates: None,
            is_backed_up: None,
        }
    }

    pub(super) fn short_name(&self) -> &str {
        let most = if self.method.offer() == Offer::Resource {
            MAX_SHOWN_URI_BYTES
        } else {
            MAX_NAME_BYTES
        };
        start_of(&self.name, most)
    }

    /// Says whether it had to wait.
    pub(super) async fn wait_for_reader(&self) -> bool {
        let Some(is_backed_up) = self.is_backed_up.as_ref().filter(|it| *it.borrow()) else {
            return false;
        };
        let _ = is_backed_up.clone().wait_for(|is_backed_up| !is_backed_up).await;
        true
    }
}
