//! The form in which a worker sends its progress and its answer.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Answer, Content, Omitted, Progress, RawAnswer};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum WorkerMessage {
    Progress(Progress),
    /// What the caller gets if the call times out. It replaces any before it.
    OutputSoFar(AnswerHead),
    /// It waits for a [`Response`].
    Ask(Value),
    Answer(AnswerHead),
    /// From a kept worker whose code has changed. It has run nothing of this call.
    Outdated,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Response {
    Answered(Value),
    Unasked(String),
}

/// The body holds `text_bytes` of text, then the structured form if there is one.
#[derive(Serialize, Deserialize)]
pub(crate) struct AnswerHead {
    pub(crate) is_error: bool,
    pub(crate) text_bytes: usize,
    /// Whether the text is a JSON list of content blocks.
    #[serde(default)]
    pub(crate) blocks: bool,
    #[serde(default)]
    pub(crate) omitted: Omitted,
}

impl AnswerHead {
    /// Text that is a JSON object of at most `max_output` bytes is its own structured form.
    pub(crate) fn decode(
        mut self,
        body: &[u8],
        max_output: usize,
    ) -> serde_json::Result<RawAnswer> {
        let (mut text, structured) = body.split_at(self.text_bytes.min(body.len()));
        if self.omitted.bytes > 0 {
            // The worker counts bytes, and may have sent part of a character.
            let part = text.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
            text = &text[..text.len() - part];
            self.omitted.bytes = self.omitted.bytes.saturating_add(part);
        }
        let content = match self.blocks {
            true => Content::Blocks(serde_json::from_slice(text)?),
            false => Content::Text(String::from_utf8_lossy(text).into_owned()),
        };
        let is_own_form = structured.is_empty() && text.len() <= max_output;
        let structured = serde_json::from_slice(if is_own_form { text } else { structured }).ok();
        let structured = structured.map(Value::Object);
        let answer = Answer { content, structured, meta: None, is_error: self.is_error };
        Ok(RawAnswer { answer, omitted: self.omitted })
    }
}
