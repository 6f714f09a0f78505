//! The worker for tools that are written in Rust: this binary again, in a fresh confined process.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::answer::{AnswerHead, WorkerMessage};
use super::frame;

/// The hidden subcommand that serves one call.
pub(crate) const COMMAND: &str = "__tool";

#[derive(Deserialize)]
struct Request<T> {
    call: Job<T>,
}

#[derive(Deserialize)]
pub(crate) struct Job<T> {
    pub(crate) task: T,
    pub(crate) arguments: Value,
    bound: serde_json::Map<String, Value>,
    /// For the programs that the task starts.
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) max_output: usize,
}

/// Answers the call on standard input with what `run` gives: its text, or its error.
pub(crate) fn serve<T: DeserializeOwned>(
    run: impl FnOnce(Job<T>) -> Result<String, String>,
) -> ExitCode {
    // A spare that is retired reads the end of its input.
    let Ok(Request { call: mut job }) = frame::read_head(&mut io::stdin()) else {
        return ExitCode::FAILURE;
    };
    for (name, value) in std::mem::take(&mut job.bound) {
        job.arguments[name] = value;
    }
    // The gateway does the cutting, and needs to see one character past the limit.
    let limit = job.max_output + char::MAX.len_utf8();
    let outcome = run(job);
    let is_error = outcome.is_err();
    let text = outcome.unwrap_or_else(|error| error);
    let sent = &text.as_bytes()[..text.len().min(limit)];
    let head =
        AnswerHead { is_error, text_bytes: sent.len(), blocks: false, whole_bytes: text.len() };
    send(&WorkerMessage::Answer(head), sent).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// The caller gets the latest of these if the call times out.
pub(crate) fn send_output_so_far(text: &str) -> io::Result<()> {
    send(&WorkerMessage::OutputSoFar, text.as_bytes())
}

fn send(reply: &WorkerMessage, body: &[u8]) -> io::Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(&frame::encode(reply, body)?)?;
    output.flush()
}
