//! The values that must not show in a result, an error or a log, and masking them.

mod spellings;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use memchr::memmem;
use regex::bytes::Regex;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};

use super::variables::Variables;

pub(crate) const MASK: &[u8] = b"[secret]";
/// The longest match of a pattern that is known across a cut.
const PATTERN_MARGIN: usize = 8 << 10;

#[derive(Clone, Default)]
pub(crate) struct Secrets {
    /// Spellings that are kept out of errors and logs, but that a tool may mean to return.
    guarded: Arc<[SecretString]>,
    /// Spellings that are kept out of everything.
    redacted: Arc<[SecretString]>,
    patterns: Arc<[Regex]>,
    keys: Arc<[Key]>,
}

/// A value that only the gateway holds.
#[derive(Clone)]
pub(crate) struct Key {
    pub(crate) stand_in: String,
    pub(crate) value: SecretString,
}

impl Secrets {
    /// Values that are kept out of errors and logs.
    pub(crate) fn of<'a>(values: impl IntoIterator<Item = &'a str>) -> Self {
        Self { guarded: spellings::of(values), ..Self::default() }
    }

    /// What is kept out of results too.
    pub(crate) fn redacting<'a>(
        values: impl IntoIterator<Item = &'a str>,
        patterns: impl IntoIterator<Item = Regex>,
        keys: impl IntoIterator<Item = Key>,
    ) -> Self {
        let keys: Arc<[Key]> = keys.into_iter().collect();
        let mut values: Vec<&str> = values.into_iter().collect();
        values.extend(keys.iter().map(|key| key.value.expose_secret()));
        let (redacted, patterns) = (spellings::of(values), patterns.into_iter().collect());
        Self { guarded: Arc::default(), redacted, patterns, keys }
    }

    pub(crate) fn and(&self, others: &Self) -> Self {
        fn both<T: Clone>(ours: &Arc<[T]>, theirs: &Arc<[T]>) -> Arc<[T]> {
            if theirs.is_empty() || Arc::ptr_eq(ours, theirs) {
                ours.clone()
            } else if ours.is_empty() {
                theirs.clone()
            } else {
                ours.iter().chain(&**theirs).cloned().collect()
            }
        }
        Self {
            guarded: both(&self.guarded, &others.guarded),
            redacted: both(&self.redacted, &others.redacted),
            patterns: both(&self.patterns, &others.patterns),
            keys: both(&self.keys, &others.keys),
        }
    }

    /// Those that not even a result may show.
    pub(crate) fn redacted(&self) -> Self {
        Self { guarded: Arc::default(), ..self.clone() }
    }

    pub(crate) fn keys(&self) -> &[Key] {
        &self.keys
    }

    /// Puts its stand-in wherever a variable holds a key.
    pub(crate) fn withhold_keys(&self, variables: &mut Variables) {
        for Key { stand_in, value } in self.keys() {
            variables.replace(value.expose_secret(), stand_in);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.guarded.is_empty() && self.redacted.is_empty() && self.patterns.is_empty()
    }

    /// How far past a cut one must see to know a secret, or a character, that lies across it.
    pub(crate) fn margin(&self) -> usize {
        let least = if self.patterns.is_empty() { char::MAX_LEN_UTF8 } else { PATTERN_MARGIN };
        self.values().map(<[u8]>::len).fold(least, usize::max)
    }

    pub(crate) fn mask(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask_bytes(text.as_bytes(), &[])).into_owned()
    }

    /// Leaves out `margins`, which are in order. A secret that reaches into one is masked too.
    pub(crate) fn mask_bytes(&self, text: &[u8], margins: &[Range<usize>]) -> Vec<u8> {
        let (mut masked, mut at) = (Vec::with_capacity(text.len()), 0);
        let mut found = self.find_in(text).into_iter().peekable();
        for margin in margins.iter().chain([&(text.len()..text.len())]) {
            let end = margin.start.clamp(at, text.len());
            while at < end {
                match found.peek() {
                    Some(secret) if secret.end <= at => drop(found.next()),
                    Some(secret) if secret.start < end => {
                        masked.extend_from_slice(&text[at..secret.start.max(at)]);
                        masked.extend_from_slice(MASK);
                        at = secret.end;
                    }
                    _ => {
                        masked.extend_from_slice(&text[at..end]);
                        at = end;
                    }
                }
            }
            at = margin.end.clamp(at, text.len());
        }
        masked
    }

    /// Masks without changing the length. Says whether there was anything to mask.
    pub(crate) fn blank(&self, bytes: &mut [u8]) -> bool {
        let found = self.find_in(bytes);
        found.iter().for_each(|secret| bytes[secret.clone()].fill(b'*'));
        !found.is_empty()
    }

    /// For text whose case has been lost, such as a header's name.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub(crate) fn shows_in_any_case(&self, text: &str) -> bool {
        let text = text.to_ascii_lowercase();
        self.values().any(|it| memmem::find(text.as_bytes(), &it.to_ascii_lowercase()).is_some())
    }

    pub(crate) fn mask_value(&self, value: &mut Value) {
        match value {
            _ if self.is_empty() => {}
            Value::String(text) => *text = self.mask(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_value(item)),
            Value::Object(fields) => self.mask_fields(fields),
            Value::Number(number) => {
                let masked = self.mask(number.as_str());
                if masked != number.as_str() {
                    *value = masked.into();
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    pub(crate) fn mask_fields(&self, fields: &mut Map<String, Value>) {
        if self.is_empty() {
            return;
        }
        let mask = |(name, mut value): (String, Value)| {
            self.mask_value(&mut value);
            (self.mask(&name), value)
        };
        *fields = std::mem::take(fields).into_iter().map(mask).collect();
    }

    /// How much of a stream so far can be passed on: all but what may turn out to be a secret.
    /// Mask it with the rest in view, since one secret may overlap the next.
    pub(crate) fn settled_length(&self, stream: &[u8]) -> usize {
        self.settled_up_to(0, stream)
    }

    /// Likewise for a stream that has paused, where no pattern is taken to go on past a line's end.
    pub(crate) fn settled_lines(&self, stream: &[u8]) -> usize {
        self.settled_up_to(memchr::memrchr(b'\n', stream).map_or(0, |at| at + 1), stream)
    }

    fn settled_up_to(&self, patterns_ended: usize, stream: &[u8]) -> usize {
        let is_begun = |&at: &usize| {
            !self.patterns.is_empty() && at >= patterns_ended
                || (self.values())
                    .any(|it| it.len() > stream.len() - at && it.starts_with(&stream[at..]))
        };
        let mut starts = stream.len().saturating_sub(self.margin())..stream.len();
        let Some(begun) = starts.find(is_begun) else { return stream.len() };
        let is_across = |it: &Range<usize>| it.contains(&begun) && it.len() <= self.margin();
        self.find_in(stream).into_iter().find(is_across).map_or(begun, |secret| secret.start)
    }

    /// By their starts.
    fn find_in(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for value in self.values() {
            for start in memmem::find_iter(text, value) {
                found.push(start..start + value.len());
                // A value may overlap itself.
                let near = &text[start + 1..text.len().min(start + 2 * value.len())];
                let next = memmem::rfind(near, value).map(|at| start + 1 + at);
                let overlapping = next.filter(|&next| next < start + value.len());
                found.extend(overlapping.map(|next| next..next + value.len()));
            }
        }
        let matches = self.patterns.iter().flat_map(|pattern| pattern.find_iter(text));
        found.extend(matches.map(|it| it.range()).filter(|it| !it.is_empty()));
        found.sort_by_key(|range| (range.start, std::cmp::Reverse(range.end)));
        found
    }

    fn values(&self) -> impl Iterator<Item = &[u8]> {
        self.guarded.iter().chain(&*self.redacted).map(|it| it.expose_secret().as_bytes())
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secrets")
    }
}

#[cfg(test)]
mod tests;
