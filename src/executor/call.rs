//! The job of running one tool.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::running::Job;
use super::{Envelope, Executor, Failure, PythonFile, frame};

/// Allowance for a frame's head, beside the output that it carries.
const HEAD_BYTES: usize = 64 * 1024;

/// What runs when a tool is called.
#[derive(Debug, Serialize)]
pub(crate) struct Program {
    #[serde(flatten)]
    pub(crate) file: Arc<PythonFile>,
    /// The file as its scan compiled it.
    #[serde(skip)]
    pub(crate) bytecode: Arc<[u8]>,
    /// The class to construct.
    pub(crate) entry: String,
}

#[derive(Serialize)]
pub(crate) struct Call<'a> {
    #[serde(skip)]
    pub(crate) label: &'a str,
    #[serde(flatten)]
    pub(crate) program: &'a Program,
    pub(crate) arguments: &'a Value,
    #[serde(skip)]
    pub(crate) envelope: &'a Arc<Envelope>,
    /// Variables that differ from call to call, on top of the envelope's.
    pub(crate) env: BTreeMap<&'static str, String>,
    #[serde(skip)]
    pub(crate) timeout: Duration,
    pub(crate) max_output: usize,
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) text: String,
    pub(crate) structured: Option<Map<String, Value>>,
    pub(crate) is_error: bool,
}

impl Answer {
    pub(crate) fn error(text: String) -> Self {
        Self { text, structured: None, is_error: true }
    }
}

#[derive(Serialize)]
struct Request<'a> {
    call: &'a Call<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reply {
    Answer(AnswerHead),
}

/// The body holds `text_bytes` of text, then the structured form if there is one.
#[derive(Deserialize)]
struct AnswerHead {
    is_error: bool,
    text_bytes: usize,
    /// The size of the text before the worker cut it.
    whole_bytes: usize,
}

impl Executor {
    /// Dropping the future cancels the call and ends its processes.
    pub(crate) async fn call(&self, call: Call<'_>) -> Result<Answer, Failure> {
        let Program { file, bytecode, .. } = call.program;
        let job = Job {
            label: call.label,
            envelope: call.envelope,
            python: &file.python,
            imports: &file.imports,
            request: frame::encode(&Request { call: &call }, bytecode)?,
            timeout: call.timeout,
        };
        let mut running = self.start(job).await?;
        let limit = call.max_output.saturating_mul(2).saturating_add(HEAD_BYTES);
        let (Reply::Answer(head), body) = running.receive(limit).await?;
        running.answered();
        Ok(head.into_answer(&body, call.max_output))
    }
}

impl AnswerHead {
    fn into_answer(self, body: &[u8], max_output: usize) -> Answer {
        let (text, structured) = body.split_at(self.text_bytes.min(body.len()));
        let mut text = String::from_utf8_lossy(text).into_owned();
        if text.len() > max_output {
            text.truncate(text.floor_char_boundary(max_output));
            let (kept, whole) = (text.len(), self.whole_bytes);
            text += &format!("\n[Output cut at {kept} of {whole} bytes, the max_output limit.]");
            return Answer { text, structured: None, is_error: self.is_error };
        }
        let json = if structured.is_empty() { text.as_bytes() } else { structured };
        Answer { structured: serde_json::from_slice(json).ok(), text, is_error: self.is_error }
    }
}
