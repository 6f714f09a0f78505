//! What a tool says while it runs and when it is done, and the form in which a worker sends that.

use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::sync::mpsc;

use super::stderr::redact;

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

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) content: Content,
    pub(crate) structured: Option<Map<String, Value>>,
    pub(crate) is_error: bool,
}

#[derive(Debug)]
pub(crate) enum Content {
    Text(String),
    /// As the tool wrote them, not yet checked.
    Blocks(Vec<Value>),
}

impl Content {
    /// `text`, which was `whole` bytes at first, cut to `max_output` if it has to be.
    pub(crate) fn cut(mut text: String, whole: usize, max_output: usize) -> Self {
        if text.len() > max_output {
            text.truncate(text.floor_char_boundary(max_output));
            let kept = text.len();
            text += &format!("\n[Output cut at {kept} of {whole} bytes, the max_output limit.]");
        }
        Self::Text(text)
    }
}

impl Answer {
    /// An error may quote a bound secret by accident. A tool that returns one means to.
    pub(super) fn without(mut self, secret: Option<&SecretString>) -> Self {
        if let (Content::Text(text), Some(secret), true) =
            (&mut self.content, secret, self.is_error)
        {
            *text = redact(text, secret);
        }
        self
    }

    pub(crate) fn error(text: String) -> Self {
        Self { content: Content::Text(text), structured: None, is_error: true }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reply {
    Progress(Progress),
    /// The body is text, and replaces that of any before it.
    OutputSoFar,
    Answer(AnswerHead),
}

/// The body holds `text_bytes` of text, then the structured form if there is one.
#[derive(Serialize, Deserialize)]
pub(super) struct AnswerHead {
    pub(super) is_error: bool,
    pub(super) text_bytes: usize,
    /// Whether the text is a JSON list of content blocks.
    #[serde(default)]
    pub(super) blocks: bool,
    /// The size of the text before the worker cut it.
    #[serde(default)]
    pub(super) whole_bytes: usize,
}

impl AnswerHead {
    pub(super) fn into_answer(self, body: &[u8], max_output: usize) -> serde_json::Result<Answer> {
        let (text, structured) = body.split_at(self.text_bytes.min(body.len()));
        let answer = |content, json: &[u8]| Answer {
            content,
            structured: (json.len() <= max_output)
                .then(|| serde_json::from_slice(json).ok())
                .flatten(),
            is_error: self.is_error,
        };
        if self.blocks && text.len() <= max_output {
            return Ok(answer(Content::Blocks(serde_json::from_slice(text)?), structured));
        }
        let json = if structured.is_empty() { text } else { structured };
        let text = String::from_utf8_lossy(text).into_owned();
        if text.len() <= max_output {
            return Ok(answer(Content::Text(text), json));
        }
        let whole = self.whole_bytes.max(self.text_bytes.min(body.len()));
        Ok(answer(Content::cut(text, whole, max_output), &[]))
    }
}

#[cfg(test)]
mod tests;
