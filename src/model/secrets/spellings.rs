//! The forms in which programs print a value without meaning to disguise it.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::SecretString;

const ESCAPED_IN_URLS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// Other forms of a shorter value would turn up by chance.
const MIN_ENCODED_BYTES: usize = 8;
/// Likewise a shorter line of a value that has several.
const MIN_LINE_BYTES: usize = 16;

pub(super) fn of<'a>(values: impl IntoIterator<Item = &'a str>) -> Arc<[SecretString]> {
    let mut all = BTreeSet::new();
    for value in values.into_iter().map(str::trim).filter(|value| !value.is_empty()) {
        let quoted = serde_json::Value::from(value).to_string();
        let in_json = &quoted[1..quoted.len() - 1];
        let in_query = utf8_percent_encode(value, ESCAPED_IN_URLS).to_string();
        all.extend([value.to_owned(), in_json.to_owned(), in_json.replace('/', "\\/")]);
        all.extend([ascii_only(in_json), in_query.replace("%2F", "/")]);
        all.extend([in_query.replace("%20", "+"), in_query]);
        // A host's name loses its case.
        all.extend((value.len() >= MIN_ENCODED_BYTES).then(|| value.to_ascii_lowercase()));
        let lines = value.lines().map(str::trim).filter(|line| line.len() >= MIN_LINE_BYTES);
        all.extend(lines.map(str::to_owned));
        if value.len() >= MIN_ENCODED_BYTES {
            for encoded in (0..3).map(|offset| within_base64(value, offset)) {
                all.extend([encoded.replace('+', "-").replace('/', "_"), encoded]);
            }
        }
    }
    all.into_iter().map(SecretString::from).collect()
}

/// As Python writes JSON.
fn ascii_only(json: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ ..0x80) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escape).collect()
}

/// The characters that depend on `value` alone, when it starts `offset` bytes into a group of three.
fn within_base64(value: &str, offset: usize) -> String {
    let encoded = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..offset], value.as_bytes()].concat());
    encoded[(8 * offset).div_ceil(6)..8 * (offset + value.len()) / 6].to_owned()
}
