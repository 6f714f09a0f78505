//! The job of running one tool.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use serde::Serialize;
use serde_json::{Map, Value};

use super::answer::{AnswerHead, Response, WorkerMessage};
use super::kept::{Lease, Owner};
use super::running::{Job, Wording};
use super::{Executor, Packages, PythonFile, WorkerError, frame};
use crate::model::network::Traffic;
use crate::model::{Asker, RawAnswer, Reporter, Secrets, SubjectKey, Unasked};
use crate::sandbox::ProcessSpec;
use crate::sys::json::Size;
use crate::sys::workload::Workload;

/// Allowance for a frame's head, beside the output that it carries.
const HEAD_BYTES: usize = 128 * 1024;
/// A worker sends a margin at a few cuts, or one that JSON's escapes have lengthened.
const MARGINS: usize = 8;

/// What runs when a tool is called.
#[derive(Debug, Clone)]
pub(crate) struct Program {
    pub(crate) file: Arc<PythonFile>,
    /// The file as its scan compiled it.
    pub(crate) bytecode: Arc<[u8]>,
    /// The class to construct, or the function to call.
    pub(crate) entry: String,
    pub(crate) packages: Option<Arc<Packages>>,
    pub(crate) scanned_under: Arc<ProcessSpec>,
    pub(crate) lease: Weak<Lease>,
}

pub(crate) enum Work<'a> {
    Python {
        program: &'a Program,
        /// Set under `reuse`.
        kept_for: Option<SubjectKey>,
    },
    Native {
        /// Handed to [`super::native::serve`] as it is.
        task: Value,
        stay: Stay,
    },
}

/// What becomes of the worker of a built-in tool that has answered.
#[derive(Clone, Copy)]
pub(crate) enum Stay {
    /// It has run other people's programs, or used the network.
    Never,
    Always,
    /// What its own programs have left behind is ended first.
    OnceSwept,
}

#[derive(Serialize)]
pub(crate) struct WorkerCall<'a> {
    #[serde(skip)]
    pub(crate) label: &'a str,
    #[serde(skip)]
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
    #[serde(skip)]
    pub(crate) asker: Option<Asker>,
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
    #[serde(flatten)]
    code: Code<'a>,
    /// How much the worker sends beyond each cut.
    margin: usize,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Code<'a> {
    Python {
        /// A kept worker has it already.
        #[serde(flatten)]
        file: Option<&'a PythonFile>,
        entry: &'a str,
    },
    Native {
        task: &'a Value,
    },
}

impl Executor {
    /// Dropping the future cancels the call and ends its processes.
    pub(crate) async fn call(&self, call: WorkerCall<'_>) -> Result<RawAnswer, WorkerError> {
        let request = |has_served_before| call.request(has_served_before);
        let job = call.job(&request);
        let mut running = self.start(&job).await?;
        // The text, and the structured form.
        let margins = MARGINS * call.secrets.margin();
        let limit = 2 * call.max_output + call.image_room + margins + HEAD_BYTES;
        let mut so_far = None;
        loop {
            match running.receive(limit).await.and_then(|frame| Ok(frame.decode()?)) {
                Ok((WorkerMessage::Progress(report), _)) => call.progress.report(report),
                Ok((WorkerMessage::OutputSoFar(head), body)) => so_far = Some((head, body)),
                Ok((WorkerMessage::Ask(question), _)) => {
                    Box::pin(running.respond(call.ask(question))).await?;
                }
                Ok((WorkerMessage::Answer(head), body)) => {
                    running.answered().await;
                    return call.decode(head, &body).await;
                }
                Ok((WorkerMessage::Outdated, _)) if running.has_served_before => {
                    running.dismiss().await;
                    running = Box::pin(self.start(&job)).await?;
                }
                Ok((WorkerMessage::Outdated, _)) => {}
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
    fn job<'a>(&'a self, request: &'a Wording<'a>) -> Job<'a> {
        let Self { label, spec, timeout, secrets, traffic, .. } = *self;
        let (python, imports, packages, owner) = match &self.work {
            Work::Python { program, kept_for } => {
                let Program { file, packages, scanned_under, lease, .. } = program;
                let fits = |it: &&Arc<Packages>| it.learned.is_portable || spec == scanned_under;
                let owner = kept_for.clone().map(|it| Owner::Subject(it, lease.clone()));
                (Some(&file.python), &file.imports[..], packages.as_ref().filter(fits), owner)
            }
            Work::Native { stay: Stay::Never, .. } => Default::default(),
            Work::Native { stay, .. } => {
                let starts_programs = matches!(stay, Stay::OnceSwept);
                (None, &[][..], None, Some(Owner::BuiltIn { starts_programs }))
            }
        };
        Job { label, spec, python, imports, packages, owner, request, timeout, secrets, traffic }
    }

    fn request(&self, has_served_before: bool) -> io::Result<Vec<u8>> {
        let (code, bytecode) = match &self.work {
            Work::Python { program: Program { file, bytecode, entry, .. }, .. } => {
                let (file, bytecode) =
                    (!has_served_before).then_some((&**file, &**bytecode)).unzip();
                (Code::Python { file, entry }, bytecode)
            }
            Work::Native { task, .. } => (Code::Native { task }, None),
        };
        let call = Order { call: self, code, margin: self.secrets.margin() };
        frame::encode(&Request { call }, bytecode.unwrap_or_default())
    }

    async fn ask(&self, question: Value) -> Response {
        let answer =
            async { self.asker.as_ref().ok_or(Unasked::Unsupported)?.ask_a_person(question).await };
        answer.await.map_or_else(|why| Response::Unasked(why.to_string()), Response::Answered)
    }

    async fn decode(&self, head: AnswerHead, body: &[u8]) -> Result<RawAnswer, WorkerError> {
        self.workload.add(Size::at_most(body).parsed()).await;
        head.decode(body, self.max_output).map_err(|error| WorkerError::Garbled(error.into()))
    }
}
