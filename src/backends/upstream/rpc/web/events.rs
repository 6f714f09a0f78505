//! The data of server-sent events, each within the limit. Unlike the libraries at hand, it passes
//! over lines and bytes that are out of place, as the standard asks.

use std::time::Duration;

use reqwest::header::HeaderValue;
use tokio::time::timeout;

use super::in_background;
use super::link::Response;
use crate::backends::upstream::error::ConnectionError;
use crate::backends::upstream::rpc::MAX_MESSAGE;
use crate::backends::upstream::rpc::message::is_whole_reply;

const USUAL_PAUSE: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);

pub(super) struct Events {
    response: Option<Response>,
    parser: Parser,
    began_after: Option<HeaderValue>,
}

/// How to ask for the rest of a stream.
#[derive(Clone)]
pub(super) struct Resumption {
    pub(super) last_id: Option<HeaderValue>,
    pub(super) pause: Duration,
}

#[derive(Default)]
struct Parser {
    buffer: Vec<u8>,
    /// Where the next line starts, and how far its end has been looked for.
    start: usize,
    searched: usize,
    follows_return: bool,
    /// Whether the last event, or the one that has begun, says that it is an error.
    is_error: bool,
    data: Option<Vec<u8>>,
    id: Option<HeaderValue>,
    resumption: Resumption,
}

impl Default for Resumption {
    fn default() -> Self {
        Self { last_id: None, pause: USUAL_PAUSE }
    }
}

impl Events {
    pub(super) fn of(response: Response) -> Self {
        Self { response: Some(response), parser: Parser::default(), began_after: None }
    }

    pub(super) fn after(mut self, from: Resumption) -> Self {
        (self.began_after, self.parser.resumption) = (from.last_id.clone(), from);
        self
    }

    pub(super) async fn next(&mut self) -> Result<Option<Vec<u8>>, ConnectionError> {
        while let Some(response) = &mut self.response {
            if let Some(data) = self.parser.next() {
                return Ok(Some(response.masked(data)));
            }
            if self.parser.buffer.len() + self.parser.data.as_ref().map_or(0, Vec::len)
                > MAX_MESSAGE
            {
                return Err(ConnectionError::too_large());
            }
            let Parser { buffer, data, is_error, .. } = &mut self.parser;
            let mut is_stalled = false;
            let is_done = |rest: &[u8]| {
                is_stalled = *is_error
                    || is_whole_reply(rest)
                    || data.as_deref().is_some_and(is_whole_reply);
                is_stalled
            };
            if !response.read_into(buffer, is_done).await? {
                // Some servers leave out the last event's blank line. One that is cut short is asked for again.
                let is_resumable = !is_stalled && self.parser.resumption.last_id.is_some();
                self.parser.buffer.extend(b"\n\n\n");
                let last = (!is_resumable).then(|| self.parser.next()).flatten();
                let last = last.map(|data| response.masked(data));
                self.response = None;
                return Ok(last);
            }
        }
        Ok(None)
    }

    pub(super) fn resumption(&self) -> Resumption {
        self.parser.resumption.clone()
    }

    pub(super) fn has_moved_on(&self) -> bool {
        self.parser.resumption.last_id != self.began_after
    }

    /// Reads on to its end, or else its connection could not be used again.
    pub(super) fn finish(self) {
        if let Some(response) = self.response {
            in_background(async { drop(timeout(USUAL_PAUSE, response.body()).await) });
        }
    }
}

impl Parser {
    fn next(&mut self) -> Option<Vec<u8>> {
        while let Some(found) = memchr::memchr2(b'\n', b'\r', &self.buffer[self.searched..]) {
            let (start, end) = (self.start, self.searched + found);
            let is_second_half = self.follows_return && start == end && self.buffer[end] == b'\n';
            (self.follows_return, self.start, self.searched) =
                (self.buffer[end] == b'\r', end + 1, end + 1);
            if start < end {
                self.take_line(start, end);
            } else if !is_second_half {
                self.resumption.last_id = self.id.take().or(self.resumption.last_id.take());
                if self.data.is_some() {
                    return self.data.take();
                }
            }
        }
        self.buffer.drain(..self.start);
        (self.start, self.searched) = (0, self.buffer.len());
        None
    }

    fn take_line(&mut self, start: usize, end: usize) {
        let line = &self.buffer[start..end];
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let Some(colon) = memchr::memchr(b':', line) else { return };
        let value = line[colon + 1..].strip_prefix(b" ").unwrap_or(&line[colon + 1..]);
        match (&line[..colon], &mut self.data) {
            (b"data", Some(data)) => data.extend([b"\n", value].concat()),
            (b"data", data) => *data = Some(value.to_vec()),
            (b"event", _) => self.is_error = value == b"error",
            (b"id", _) => self.id = HeaderValue::from_bytes(value).ok(),
            (b"retry", _) => {
                let pause = str::from_utf8(value).ok().and_then(|it| it.parse::<u32>().ok());
                let pause = pause.map(|it| Duration::from_millis(it.into()).max(SHORTEST_PAUSE));
                self.resumption.pause = pause.unwrap_or(self.resumption.pause);
            }
            _ => {}
        }
    }
}

#[cfg(any(test, fuzzing))]
mod fuzzing;
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_for_every_line_end_and_wherever_the_stream_is_split() {
        let lines = [
            "\u{feff}data: a",
            "data:b",
            "",
            ": note",
            "odd",
            "x: y",
            "id: 7",
            "retry: 20",
            "data: c",
            "",
            "id: 8",
            "",
        ];
        for end in ["\n", "\r", "\r\n"] {
            let stream = lines.join(end);
            for size in 1..stream.len() {
                let (mut parser, mut events) = (Parser::default(), Vec::new());
                for chunk in stream.as_bytes().chunks(size) {
                    parser.buffer.extend(chunk);
                    events.extend(std::iter::from_fn(|| parser.next()));
                }
                assert_eq!(events, [&b"a\nb"[..], b"c"], "{end:?} {size}");
                assert_eq!(parser.resumption.last_id.unwrap(), "7");
                assert_eq!(parser.resumption.pause.as_millis(), 20);
            }
        }
    }
}
