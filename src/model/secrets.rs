//! The values that must not show in an error or a log, and masking them.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use memchr::memmem;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};

const MASK: &[u8] = b"[secret]";
const ESCAPED_IN_URLS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone, Default)]
pub(crate) struct Secrets(Arc<[SecretString]>);

impl Secrets {
    pub(crate) fn of<'a>(values: impl IntoIterator<Item = &'a str>) -> Self {
        let mut forms = Vec::new();
        for value in values.into_iter().map(str::trim).filter(|value| !value.is_empty()) {
            // Errors often quote JSON, or a URL.
            let quoted = serde_json::Value::from(value).to_string();
            let in_query = utf8_percent_encode(value, ESCAPED_IN_URLS).to_string();
            let in_path = in_query.replace("%2F", "/");
            let spellings =
                BTreeSet::from([value, &quoted[1..quoted.len() - 1], &in_query, &in_path]);
            forms.extend(spellings.into_iter().map(SecretString::from));
        }
        Self(forms.into())
    }

    pub(crate) fn and(&self, others: &Self) -> Self {
        Self(self.0.iter().chain(&*others.0).cloned().collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How far past a cut one must see to know a secret, or a character, that lies across it.
    pub(crate) fn margin(&self) -> usize {
        self.values().map(<[u8]>::len).fold(char::MAX_LEN_UTF8, usize::max)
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

    /// How much of a stream so far can be masked now: all but what may turn out to be a secret.
    pub(crate) fn settled_length(&self, stream: &[u8]) -> usize {
        let is_begun = |&at: &usize| {
            self.values().any(|it| it.len() > stream.len() - at && it.starts_with(&stream[at..]))
        };
        let mut starts = stream.len().saturating_sub(self.margin())..stream.len();
        let Some(begun) = starts.find(is_begun) else { return stream.len() };
        let around = self.find_in(stream).into_iter().find(|whole| whole.contains(&begun));
        around.map_or(begun, |whole| whole.start)
    }

    /// By their starts.
    fn find_in(&self, text: &[u8]) -> Vec<Range<usize>> {
        let of_each = |value| memmem::find_iter(text, value).map(|at| at..at + <[u8]>::len(value));
        let mut found: Vec<_> = self.values().flat_map(of_each).collect();
        found.sort_by_key(|range| (range.start, std::cmp::Reverse(range.end)));
        found
    }

    fn values(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(|secret| secret.expose_secret().as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;
    use crate::sys::properties::seeded;

    const SECRET: &str = "QRS\"TQ";

    fn text() -> impl Strategy<Value = String> {
        let pieces = prop::sample::select(&["a", "é", " ", SECRET, "QRS\\\"TQ"][..]);
        prop::collection::vec(pieces, 0..12).prop_map(|pieces| pieces.concat())
    }

    #[test]
    fn a_secret_is_masked_as_a_url_spells_it() {
        let masked = Secrets::of(["a_b/c+d="]).mask("?t=a_b%2Fc%2Bd%3D&/a_b/c%2Bd%3D&a_b");
        assert_eq!(masked, "?t=[secret]&/[secret]&a_b");
    }

    proptest! {
        #![proptest_config(seeded(1000))]

        #[test]
        fn no_part_of_a_secret_shows_wherever_a_cut_falls(text in text(), cuts: [Index; 2]) {
            let mut cuts = cuts.map(|cut| cut.index(text.len() + 1));
            cuts.sort();
            let margin = Range { start: cuts[0], end: cuts[1] };
            let masked = Secrets::of([SECRET]).mask_bytes(text.as_bytes(), std::slice::from_ref(&margin));
            prop_assert!(!masked.iter().any(u8::is_ascii_uppercase), "{:?}", masked);
            let plain = Secrets::default().mask_bytes(text.as_bytes(), &[margin]);
            prop_assert_eq!(plain, [&text.as_bytes()[..cuts[0]], &text.as_bytes()[cuts[1]..]].concat());
        }

        #[test]
        fn a_stream_is_masked_as_its_whole_would_be(text in text(), size in 1..9_usize) {
            let (secrets, mut held, mut masked) = (Secrets::of([SECRET]), Vec::new(), Vec::new());
            for chunk in text.as_bytes().chunks(size) {
                held.extend(chunk);
                let settled: Vec<_> = held.drain(..secrets.settled_length(&held)).collect();
                masked.extend(secrets.mask_bytes(&settled, &[]));
            }
            masked.extend(secrets.mask_bytes(&held, &[]));
            prop_assert_eq!(masked, secrets.mask(&text).into_bytes());
        }
    }
}
