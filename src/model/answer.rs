//! What a tool says when it is done.

use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};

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
    pub(crate) fn without(mut self, secret: Option<&SecretString>) -> Self {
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

pub(crate) fn redact(text: &str, secret: &SecretString) -> String {
    text.replace(secret.expose_secret(), "[secret]")
}
