//! A file's text apart from how it is stored, so that a change stores it in the same way.

use std::io;

use encoding_rs::{Encoding, UTF_8, UTF_16BE};
use memchr::{memchr, memmem};

use crate::model::MASK;

/// As in git, a NUL this early makes a file binary.
const BINARY_WITHIN: usize = 8000;

pub(super) const BINARY: &str = "it is a binary file, or UTF-16 with no byte order mark";

#[derive(Default)]
pub(super) struct Text {
    /// UTF-8, or else the bytes as they are stored.
    pub(super) bytes: Vec<u8>,
    /// What its byte order mark says.
    marked: Option<&'static Encoding>,
    /// Only its ASCII can be understood.
    pub(super) is_foreign: bool,
}

impl Text {
    pub(super) fn decode(stored: &[u8]) -> io::Result<Self> {
        let (marked, mark_length) = Encoding::for_bom(stored).unzip();
        let body = &stored[mark_length.unwrap_or(0)..];
        let bytes = match marked.filter(|&encoding| encoding != UTF_8) {
            None => body.to_vec(),
            Some(wide) => (wide.decode_without_bom_handling_and_without_replacement(body))
                .ok_or_else(|| io::Error::other(format!("it is not valid {}", wide.name())))?
                .into_owned()
                .into(),
        };
        if is_binary(&bytes) {
            return Err(io::Error::other(BINARY));
        }
        // It spells every character in ASCII's bytes, so no match can be trusted.
        if memmem::find(&bytes, b"\x1b$B").is_some() {
            return Err(io::Error::other("it is ISO-2022-JP; have the user convert it to UTF-8"));
        }
        Ok(Self { is_foreign: str::from_utf8(&bytes).is_err(), bytes, marked })
    }

    /// Fails if the file's encoding is unknown and `new` would need it.
    pub(super) fn admit(&self, new: &str) -> Result<(), &'static str> {
        let refusal = "it is not UTF-8 but in an encoding such as Latin-1, which text beyond \
                       ASCII would corrupt; change only its ASCII, with edit_file, or have the \
                       user convert it";
        (!self.is_foreign || new.is_ascii()).then_some(()).ok_or(refusal)
    }

    /// Fails if `new` was copied from a result in which a value was masked.
    pub(super) fn refuse_masks(&self, new: &str) -> Result<(), &'static str> {
        let has_mask = |text: &[u8]| memmem::find(text, MASK).is_some();
        let refusal = "the text has [secret], which only stands for a value that is masked in what \
                       this role reads; edit around that value, or refer to it by its variable";
        (!has_mask(new.as_bytes()) || has_mask(&self.bytes)).then_some(()).ok_or(refusal)
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let Some(encoding) = self.marked else { return self.bytes.clone() };
        let marked = ["\u{feff}".as_bytes(), &self.bytes].concat();
        if encoding == UTF_8 {
            return marked;
        }
        let order = if encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        String::from_utf8_lossy(&marked).encode_utf16().flat_map(order).collect()
    }

    /// `content` as this file would store it. A mark at its start is not doubled.
    pub(super) fn storing(self, content: &str) -> Vec<u8> {
        let unmarked = content.strip_prefix('\u{feff}').filter(|_| self.marked.is_some());
        Self { bytes: unmarked.unwrap_or(content).into(), ..self }.encode()
    }
}

pub(super) fn is_binary(start: &[u8]) -> bool {
    memchr(0, &start[..start.len().min(BINARY_WITHIN)]).is_some()
}
