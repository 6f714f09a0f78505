//! W3C trace context.

use super::call_variables::{TRACEPARENT, TRACESTATE};
use crate::sys::ambient::variable;

/// The standard asks that at least this much be passed on.
const MAX_STATE_BYTES: usize = 512;

#[derive(Debug, Clone)]
pub(crate) struct Traceparent {
    /// `VERSION-TRACE-PARENT-FLAGS`, in lower-case hexadecimal.
    text: String,
    /// The `tracestate` that came with it.
    pub(crate) state: Option<String>,
}

impl Traceparent {
    /// A malformed one is ignored, as the standard asks.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let parts: Vec<&str> = text.splitn(5, '-').collect();
        let is_hex =
            |part: &&str| part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        let is_set = |part: &&str| part.bytes().any(|byte| byte != b'0');
        let valid = parts.iter().map(|part| part.len()).eq([2, 32, 16, 2])
            && parts.iter().all(is_hex)
            && parts[0] != "ff"
            && parts[1..3].iter().all(is_set);
        valid.then(|| Self { text: text.to_owned(), state: None })
    }

    /// The one that this process was started under.
    pub(crate) fn inherited() -> Option<Self> {
        Some(Self::parse(&variable(TRACEPARENT)?)?.with_state(variable(TRACESTATE).as_deref()))
    }

    pub(crate) fn with_state(self, state: Option<&str>) -> Self {
        let fits = |it: &&str| {
            (1..=MAX_STATE_BYTES).contains(&it.len())
                && it.bytes().all(|it| matches!(it, b' '..=b'~'))
        };
        Self { state: state.filter(fits).map(Into::into), ..self }
    }

    /// As a process gets it.
    pub(crate) fn variables(&self) -> impl Iterator<Item = (&'static str, String)> {
        let state = self.state.clone().map(|state| (TRACESTATE, state));
        [(TRACEPARENT, self.text.clone())].into_iter().chain(state)
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    pub(crate) fn trace_id(&self) -> &str {
        &self.text[3..35]
    }
}

#[cfg(test)]
mod tests;
