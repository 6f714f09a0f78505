//! W3C trace context.

/// `VERSION-TRACE-PARENT-FLAGS`, in lower-case hexadecimal.
#[derive(Debug, Clone)]
pub(crate) struct Traceparent(String);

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
        valid.then(|| Self(text.to_owned()))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn trace_id(&self) -> &str {
        &self.0[3..35]
    }
}

#[cfg(test)]
mod tests;
