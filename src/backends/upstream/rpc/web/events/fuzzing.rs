//! A stream's events are those that the standard finds, however it is cut into reads.

use super::Parser;
use crate::sys::fuzzing::{Check, in_pieces};

impl Check {
    pub(crate) fn events(stream: &[u8]) -> Vec<Vec<u8>> {
        let read = |pieces: Vec<&[u8]>| {
            let (mut parser, mut events) = (Parser::default(), Vec::new());
            for piece in pieces {
                parser.buffer.extend(piece);
                events.extend(std::iter::from_fn(|| parser.next()));
            }
            (events, parser.resumption.last_id, parser.resumption.pause, parser.is_error)
        };
        let whole = read(vec![stream]);
        assert_eq!(whole, read(in_pieces(stream).collect()));
        // The parser overlooks this mark on any line.
        if let Some(text) = str::from_utf8(stream).ok().filter(|it| !it.contains('\u{feff}')) {
            assert_eq!(whole.0, by_the_standard(text));
        }
        whole.0
    }
}

/// But for a `data` with no colon, which adds only a line break and so nothing to JSON.
fn by_the_standard(text: &str) -> Vec<Vec<u8>> {
    let (text, mut events, mut data) =
        (text.replace("\r\n", "\n").replace('\r', "\n"), vec![], vec![]);
    for line in text.split_inclusive('\n').filter_map(|it| it.strip_suffix('\n')) {
        if line.is_empty() && !data.is_empty() {
            events.push(std::mem::take(&mut data).join("\n").into_bytes());
        }
        data.extend(line.strip_prefix("data:").map(|it| it.strip_prefix(' ').unwrap_or(it)));
    }
    events
}
