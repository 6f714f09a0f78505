//! SHA-256 digests, in hexadecimal.

use sha2::{Digest, Sha256};

pub(crate) fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The same for equal values, in whatever order their keys were written.
pub(crate) fn json_sha256(mut value: serde_json::Value) -> String {
    value.sort_all_objects();
    sha256(value.to_string())
}

/// The same for either line ending, since git may check one file out with each.
pub(crate) fn text_sha256(text: &[u8]) -> String {
    let mut digest = Sha256::new();
    let mut start = 0;
    for carriage_return in memchr::memmem::find_iter(text, b"\r\n") {
        digest.update(&text[start..carriage_return]);
        start = carriage_return + 1;
    }
    hex::encode(digest.chain_update(&text[start..]).finalize())
}

/// Unlike [`json_sha256`], it tells one order of keys from another.
pub(crate) fn written_sha256(value: &impl serde::Serialize) -> String {
    sha256(serde_json::to_vec(value).expect("JSON values can be written"))
}
