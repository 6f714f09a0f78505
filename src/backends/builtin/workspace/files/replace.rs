//! Finds and replaces text, whichever way the file ends its lines, and changes no other byte.

use std::ops::Range;

use memchr::{memchr, memmem};

use super::text::Text;

/// In Shift JIS, GBK and Big5, a byte from here up can be the second half of a character.
const LOWEST_TRAIL_BYTE: u8 = b'0';

/// Where `old` is, in order and without overlaps.
pub(super) fn occurrences(text: &Text, old: &str) -> Vec<Range<usize>> {
    let (plain, returns) = without_returns(&text.bytes);
    let stored = |at: usize| at + returns.partition_point(|&end| end < at);
    let find = |within: &[u8], old: &str| -> Vec<_> {
        memmem::find_iter(within, old).map(|at| at..at + old.len()).collect()
    };
    let found = find(&plain, &lf(old));
    match found.is_empty() {
        // It may end between a CR and its LF.
        true => find(&text.bytes, old),
        false => found.into_iter().map(|it| stored(it.start)..stored(it.end)).collect(),
    }
}

/// Whether the one occurrence overlaps another, as "}\n}" does in three closing lines.
pub(super) fn overlaps_another(text: &Text, only: &Range<usize>) -> bool {
    memmem::find(&text.bytes[only.start + 1..], &text.bytes[only.clone()]).is_some()
}

pub(super) fn may_split_a_character(text: &Text, found: &Range<usize>) -> bool {
    let follows_foreign = text.bytes[..found.start].last().is_some_and(|it| !it.is_ascii());
    text.is_foreign && follows_foreign && text.bytes[found.start] >= LOWEST_TRAIL_BYTE
}

/// Puts `new` in each of the places `found`. `changed` holds the places of earlier changes, which
/// move along, and gains the new ones.
pub(super) fn splice(
    text: &mut Text,
    found: &[Range<usize>],
    [old, new]: [&str; 2],
    changed: &mut Vec<Range<usize>>,
) {
    let (bytes, with_crlf) = (&text.bytes, lf(new).replace('\n', "\r\n"));
    let with_lf = if old.contains("\r\n") { lf(new) } else { new.to_owned() };
    let is_about_line_ends = old != new && lf(old) == lf(new);
    let line_ends: Vec<_> = memchr::memchr_iter(b'\n', bytes).collect();
    let (mut result, mut placed, mut copied) = (Vec::new(), Vec::new(), 0);
    for place in found {
        // The new text takes the ending of the line that it lands on, or else of the first line.
        let own_end = line_ends.get(line_ends.partition_point(|&end| end < place.start));
        let is_crlf = own_end.or(line_ends.first()).is_some_and(|&it| bytes[..it].ends_with(b"\r"));
        let new = match is_crlf {
            _ if is_about_line_ends => new,
            true => &with_crlf,
            false => &with_lf,
        };
        result.extend(&bytes[copied..place.start]);
        placed.push(result.len()..result.len() + new.len());
        result.extend(new.as_bytes());
        copied = place.end;
    }
    result.extend(&bytes[copied..]);
    let moved = |at: usize| match found.partition_point(|it| it.start < at).checked_sub(1) {
        Some(before) => placed[before].end + at.saturating_sub(found[before].end),
        None => at,
    };
    changed.iter_mut().for_each(|it| *it = moved(it.start)..moved(it.end));
    changed.extend(placed);
    text.bytes = result;
}

pub(super) fn lf(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// Also gives, for each CR that was taken out, where its LF now is.
fn without_returns(bytes: &[u8]) -> (Vec<u8>, Vec<usize>) {
    let (mut plain, mut returns, mut rest) = (Vec::with_capacity(bytes.len()), Vec::new(), bytes);
    while let Some(at) = memchr(b'\r', rest) {
        let ends_line = rest.get(at + 1) == Some(&b'\n');
        plain.extend(&rest[..at + usize::from(!ends_line)]);
        returns.extend(ends_line.then_some(plain.len()));
        rest = &rest[at + 1..];
    }
    plain.extend(rest);
    (plain, returns)
}
