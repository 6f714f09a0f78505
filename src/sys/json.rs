//! JSON: how much memory it takes, known without parsing it or writing it out, and common readings.

use std::io;

use serde::Serialize;
use serde_json::Value;

/// A parsed value, with its own allocation.
const BYTES_PER_VALUE: usize = 128;

/// In one message. The largest on HTTP can hold as many.
pub(crate) const MAX_VALUES: usize = 2 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub(crate) bytes: usize,
    pub(crate) values: usize,
}

impl Size {
    /// Fast, since the punctuation within strings counts too.
    pub(crate) fn at_most(text: &[u8]) -> Self {
        let count = |mark| memchr::memchr_iter(mark, text).count();
        Self { bytes: text.len(), values: count(b',') + count(b'[') + count(b'{') }
    }

    /// The memory that one parsed copy takes.
    pub(crate) fn parsed(self) -> usize {
        self.bytes + self.values * BYTES_PER_VALUE
    }
}

/// As [`Size::values`], without the punctuation within strings.
pub(crate) fn count_values(text: &[u8]) -> usize {
    let (mut values, mut is_in_string, mut bytes) = (0, false, text.iter());
    while let Some(byte) = bytes.next() {
        match (byte, is_in_string) {
            (b'"', _) => is_in_string = !is_in_string,
            (b'\\', true) => drop(bytes.next()),
            (b',' | b'[' | b'{', false) => values += 1,
            _ => {}
        }
    }
    values
}

/// The length of `value` as JSON, or `None` if that is over `limit`. Stops counting there.
pub(crate) fn length_within(value: &impl Serialize, limit: usize) -> Option<usize> {
    struct Room(usize);

    impl io::Write for Room {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 = self.0.checked_sub(bytes.len()).ok_or(io::ErrorKind::FileTooLarge)?;
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut room = Room(limit);
    serde_json::to_writer(&mut room, value).ok().map(|()| limit - room.0)
}

/// Whether `text` has more than `most` values. Most texts are told by their punctuation alone.
pub(crate) fn has_more_values(text: &[u8], most: usize) -> bool {
    text.len() > most && Size::at_most(text).values > most && count_values(text) > most
}

/// The items of a list, or else the value itself.
pub(crate) fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// A string as it is, and anything else as JSON.
pub(crate) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// What the value of a `$ref` points to, if that is a part of `root`.
pub(crate) fn ref_target<'a>(root: &'a Value, reference: &Value) -> Option<&'a Value> {
    root.pointer(reference.as_str()?.strip_prefix('#')?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::sys::properties::{json_of, seeded};

    fn marks(value: &Value) -> usize {
        let inner: Vec<&Value> = match value {
            Value::Array(items) => items.iter().collect(),
            Value::Object(fields) => fields.values().collect(),
            _ => return 0,
        };
        inner.len().max(1) + inner.into_iter().map(marks).sum::<usize>()
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn punctuation_in_strings_is_no_value(value in json_of(&["a,b", "\\", "\"[{", "\\\","])) {
            let text = value.to_string();
            prop_assert_eq!(count_values(text.as_bytes()), marks(&value));
            prop_assert!(Size::at_most(text.as_bytes()).values >= marks(&value));
            prop_assert_eq!(length_within(&value, text.len()), Some(text.len()));
            prop_assert_eq!(length_within(&value, text.len() - 1), None);
        }
    }
}
