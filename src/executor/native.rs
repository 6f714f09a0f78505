//! The worker for tools that are written in Rust: this binary again, in a confined process.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Range;
use std::process::ExitCode;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::answer::{AnswerHead, WorkerMessage};
use super::frame;
use crate::model::{Omitted, Progress};

/// The hidden subcommand that serves calls, one after another.
pub(crate) const COMMAND: &str = "__tool";

#[derive(Deserialize)]
struct Request<T> {
    call: NativeCall<T>,
}

#[derive(Deserialize)]
pub(crate) struct NativeCall<T> {
    pub(crate) task: T,
    pub(crate) arguments: Value,
    bound: serde_json::Map<String, Value>,
    /// For the programs that the task starts.
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) max_output: usize,
    /// How much to send beyond each cut.
    pub(crate) margin: usize,
}

/// A tool's text, with the [margins](Omitted::margins) of the cuts that the tool itself made.
#[derive(Default)]
pub(crate) struct Excerpt {
    pub(crate) text: String,
    pub(crate) margins: Vec<Range<usize>>,
    /// Whether the text is a JSON list of content blocks, which is sent whole.
    pub(crate) is_blocks: bool,
}

impl From<String> for Excerpt {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

/// Answers each call on standard input with what `run` gives: its text, or its error.
pub(crate) fn serve<T: DeserializeOwned>(
    run: impl Fn(NativeCall<T>) -> Result<Excerpt, Excerpt>,
) -> ExitCode {
    // A worker that is retired reads the end of its input.
    while let Ok(Request { call }) = frame::read_head(&mut io::stdin()) {
        if answer(call, &run).is_err() {
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

fn answer<T>(
    mut job: NativeCall<T>,
    run: impl Fn(NativeCall<T>) -> Result<Excerpt, Excerpt>,
) -> io::Result<()> {
    for (name, value) in std::mem::take(&mut job.bound) {
        job.arguments[name] = value;
    }
    let (max_output, margin) = (job.max_output, job.margin);
    let outcome = run(job);
    let is_error = outcome.is_err();
    let Excerpt { text, margins, is_blocks } = outcome.unwrap_or_else(|error| error);
    // The gateway does the cutting.
    let room = max_output + margin + margins.iter().map(Range::len).sum::<usize>();
    let sent = &text.as_bytes()[..if is_blocks { text.len() } else { text.len().min(room) }];
    let omitted = Omitted { bytes: text.len() - sent.len(), margins, ..Omitted::default() };
    let head = AnswerHead { is_error, text_bytes: sent.len(), blocks: is_blocks, omitted };
    send(&WorkerMessage::Answer(head), sent)
}

/// The caller gets the latest of these if the call times out.
pub(crate) fn send_output_so_far(Excerpt { text, margins, .. }: Excerpt) -> io::Result<()> {
    let omitted = Omitted { margins, ..Omitted::default() };
    let head = AnswerHead { is_error: true, text_bytes: text.len(), blocks: false, omitted };
    send(&WorkerMessage::OutputSoFar(head), text.as_bytes())
}

pub(crate) fn send_progress(progress: Progress) -> io::Result<()> {
    send(&WorkerMessage::Progress(progress), &[])
}

fn send(reply: &WorkerMessage, body: &[u8]) -> io::Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(&frame::encode(reply, body)?)?;
    output.flush()
}
