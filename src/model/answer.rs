//! What a tool says when it is done.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub(crate) content: Content,
    pub(crate) structured: Option<Value>,
    /// For the client and its apps, and not for the model.
    pub(crate) meta: Option<Map<String, Value>>,
    pub(crate) is_error: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Content {
    Text(String),
    /// As the tool wrote them, not yet checked.
    Blocks(Vec<Value>),
}

/// What a backend gives. Only the gateway's result stage turns it into what a caller gets.
#[derive(Debug)]
pub(crate) struct RawAnswer {
    pub(crate) answer: Answer,
    pub(crate) omitted: Omitted,
}

/// What a worker kept back, since it would not have fitted `max_output` anyway.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Omitted {
    /// Of the text's end.
    pub(crate) bytes: usize,
    pub(crate) structured: bool,
    /// Where the text was cut in its middle, these bytes were sent only so that a secret across
    /// the cut is known. They are not to be shown.
    pub(crate) margins: Vec<Range<usize>>,
}

impl Answer {
    pub(crate) fn of(content: Content) -> Self {
        Self { content, structured: None, meta: None, is_error: false }
    }

    pub(crate) fn error(text: String) -> Self {
        Self { is_error: true, ..Self::of(Content::Text(text)) }
    }
}

impl From<Answer> for RawAnswer {
    fn from(answer: Answer) -> Self {
        Self { answer, omitted: Omitted::default() }
    }
}
