//! The job of running one tool.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use secrecy::SecretString;
use serde::Serialize;
use serde_json::{Map, Value};
use tokio::sync::mpsc;

use super::answer::WorkerMessage;
use super::running::Job;
use super::{Executor, PythonFile, WorkerError, frame};
use crate::model::redact;
use crate::model::{Answer, Progress};
use crate::sandbox::ProcessSpec;

/// Allowance for a frame's head, beside the output that it carries.
const HEAD_BYTES: usize = 64 * 1024;

/// What runs when a tool is called.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Program {
    #[serde(flatten)]
    pub(crate) file: Arc<PythonFile>,
    /// The file as its scan compiled it.
    #[serde(skip)]
    pub(crate) bytecode: Arc<[u8]>,
    /// The class to construct, or the function to call.
    pub(crate) entry: String,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Work<'a> {
    Python(&'a Program),
    /// Handed to [`super::native::serve`] as it is.
    Native {
        task: Value,
    },
}

#[derive(Serialize)]
pub(crate) struct WorkerCall<'a> {
    #[serde(skip)]
    pub(crate) label: &'a str,
    #[serde(flatten)]
    pub(crate) work: Work<'a>,
    pub(crate) arguments: &'a Value,
    /// More arguments, which win over those.
    pub(crate) bound: &'a Map<String, Value>,
    #[serde(skip)]
    pub(crate) spec: &'a Arc<ProcessSpec>,
    /// Variables that differ from call to call, on top of the process spec's.
    pub(crate) env: BTreeMap<&'static str, String>,
    #[serde(skip)]
    pub(crate) timeout: Duration,
    pub(crate) max_output: usize,
    #[serde(skip)]
    pub(crate) progress: &'a mpsc::Sender<Progress>,
    /// Kept out of the log, should the tool print it.
    #[serde(skip)]
    pub(crate) secret: Option<&'a SecretString>,
}

#[derive(Serialize)]
struct Request<'a> {
    call: &'a WorkerCall<'a>,
}

impl Executor {
    /// Dropping the future cancels the call and ends its processes.
    pub(crate) async fn call(&self, call: WorkerCall<'_>) -> Result<Answer, WorkerError> {
        let (python, imports, bytecode): (_, &[_], &[_]) = match call.work {
            Work::Python(Program { file, bytecode, .. }) => {
                (Some(&file.python), &file.imports, bytecode)
            }
            Work::Native { .. } => (None, &[], &[]),
        };
        let job = Job {
            label: call.label,
            spec: call.spec,
            python,
            imports,
            request: frame::encode(&Request { call: &call }, bytecode)?,
            timeout: call.timeout,
            secret: call.secret,
        };
        let mut running = self.start(job).await?;
        let limit = call.max_output.saturating_mul(2).saturating_add(HEAD_BYTES);
        let mut so_far = Vec::new();
        loop {
            let message = running.receive(limit).await.map_err(|mut failure| {
                if let WorkerError::TimedOut { output, .. } = &mut failure {
                    let text = String::from_utf8_lossy(&so_far);
                    *output = call.secret.map_or_else(|| text.to_string(), |it| redact(&text, it));
                    output.truncate(output.floor_char_boundary(call.max_output));
                }
                failure
            });
            match message? {
                (WorkerMessage::OutputSoFar, body) => so_far = body,
                (WorkerMessage::Progress(report), _) => drop(call.progress.try_send(report)),
                (WorkerMessage::Answer(head), body) => {
                    running.answered();
                    return head
                        .into_answer(&body, call.max_output)
                        .map(|answer| answer.without(call.secret))
                        .map_err(|error| WorkerError::Garbled(error.into()));
                }
            }
        }
    }
}
