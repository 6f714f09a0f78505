//! The job of running one tool.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Map, Value};

use super::answer::{AnswerHead, WorkerMessage};
use super::running::Job;
use super::{Executor, PythonFile, WorkerError, frame};
use crate::model::network::Traffic;
use crate::model::{RawAnswer, Reporter, Secrets};
use crate::sandbox::ProcessSpec;
use crate::sys::json::Size;
use crate::sys::workload::Workload;

/// Allowance for a frame's head, beside the output that it carries.
const HEAD_BYTES: usize = 64 * 1024;
/// A worker sends a margin at a few cuts, or one that JSON's escapes have lengthened.
const MARGINS: usize = 8;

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
    /// What an answer may take beyond that.
    #[serde(skip)]
    pub(crate) image_room: usize,
    #[serde(skip)]
    pub(crate) progress: Reporter,
    /// Kept out of the log, should the tool print them.
    #[serde(skip)]
    pub(crate) secrets: &'a Secrets,
    #[serde(skip)]
    pub(crate) traffic: &'a Traffic,
    #[serde(skip)]
    pub(crate) workload: &'a Workload,
}

#[derive(Serialize)]
struct Request<'a> {
    call: Order<'a>,
}

#[derive(Serialize)]
struct Order<'a> {
    #[serde(flatten)]
    call: &'a WorkerCall<'a>,
    /// How much the worker sends beyond each cut.
    margin: usize,
}

impl Executor {
    /// Dropping the future cancels the call and ends its processes.
    pub(crate) async fn call(&self, call: WorkerCall<'_>) -> Result<RawAnswer, WorkerError> {
        let (python, imports, bytecode): (_, &[_], &[_]) = match call.work {
            Work::Python(Program { file, bytecode, .. }) => {
                (Some(&file.python), &file.imports, bytecode)
            }
            Work::Native { .. } => (None, &[], &[]),
        };
        let margin = call.secrets.margin();
        let job = Job {
            label: call.label,
            spec: call.spec,
            python,
            imports,
            request: frame::encode(&Request { call: Order { call: &call, margin } }, bytecode)?,
            timeout: call.timeout,
            secrets: call.secrets,
            traffic: call.traffic,
        };
        let mut running = self.start(job).await?;
        // The text, and the structured form.
        let limit = 2 * call.max_output + call.image_room + MARGINS * margin + HEAD_BYTES;
        let mut so_far = None;
        loop {
            match running.receive(limit).await.and_then(|frame| Ok(frame.decode()?)) {
                Ok((WorkerMessage::Progress(report), _)) => call.progress.report(report),
                Ok((WorkerMessage::OutputSoFar(head), body)) => so_far = Some((head, body)),
                Ok((WorkerMessage::Answer(head), body)) => {
                    running.answered();
                    return call.decode(head, &body).await;
                }
                Err(WorkerError::TimedOut { after, .. }) if let Some((head, body)) = so_far => {
                    drop(running);
                    let output = call.decode(head, &body).await.ok().map(Box::new);
                    return Err(WorkerError::TimedOut { after, output });
                }
                Err(error) => return Err(error),
            }
        }
    }
}

impl WorkerCall<'_> {
    async fn decode(&self, head: AnswerHead, body: &[u8]) -> Result<RawAnswer, WorkerError> {
        self.workload.add(Size::at_most(body).parsed()).await;
        head.decode(body, self.max_output).map_err(|error| WorkerError::Garbled(error.into()))
    }
}
