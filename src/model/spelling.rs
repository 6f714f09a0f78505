//! The ways in which a path or a URI can hide what it names.

use percent_encoding::percent_decode_str;

/// Whether a server might take this step of a path for `.` or `..`.
pub(super) fn is_dots(step: &str) -> bool {
    step.contains('.') && step.trim_matches(['.', ' ']).is_empty()
}

pub(super) fn decoded_once(text: &str) -> Option<String> {
    Some(percent_decode_str(text).decode_utf8().ok()?.into_owned())
}

/// `None` if something is still encoded after `most` decodings.
pub(super) fn decoded_within(text: &str, most: usize) -> Option<String> {
    match decoded_once(text)? {
        same if same == text => Some(same),
        next => decoded_within(&next, most.checked_sub(1)?),
    }
}
