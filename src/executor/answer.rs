//! The form in which a worker sends its progress and its answer.

use serde::{Deserialize, Serialize};

use crate::model::{Answer, Content, Progress};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum WorkerMessage {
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
