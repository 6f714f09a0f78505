//! Tells from a connection's first bytes what it speaks, and which host it asks for.

use rustls::server::Acceptor;

/// For a TLS greeting, or the first line of a request.
pub(super) const MAX_GREETING_BYTES: usize = 64 << 10;
const TLS_HANDSHAKE: [u8; 2] = [0x16, 0x03];
/// Room for a request line's version, and the spaces that a lenient server allows after it.
const LINE_END_BYTES: usize = 16;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Greeting {
    /// With the name that it asks for, if any.
    Tls(Option<String>),
    Http,
    Other,
    Malformed,
}

impl Greeting {
    /// `None` while more bytes could change the answer.
    pub(super) fn of(bytes: &[u8]) -> Option<Self> {
        let found = match bytes {
            [] => None,
            _ if TLS_HANDSHAKE.starts_with(&bytes[..bytes.len().min(2)]) => Self::of_tls(bytes),
            _ => Self::of_text(bytes),
        };
        found.or((bytes.len() >= MAX_GREETING_BYTES).then_some(Self::Malformed))
    }

    fn of_tls(mut bytes: &[u8]) -> Option<Self> {
        let mut acceptor = Acceptor::default();
        while !bytes.is_empty() {
            match acceptor.read_tls(&mut bytes).map(|_| acceptor.accept()) {
                Ok(Ok(None)) => {}
                Ok(Ok(Some(accepted))) => {
                    return Some(Self::Tls(accepted.client_hello().server_name().map(Into::into)));
                }
                _ => return Some(Self::Malformed),
            }
        }
        None
    }

    /// Other protocols may wait for an answer to a few bytes, so only HTTP's own look is waited on.
    fn of_text(bytes: &[u8]) -> Option<Self> {
        let mut line = FirstLine::default();
        if line.is_request(bytes) {
            return Some(Self::Http);
        }
        let method = bytes.iter().take_while(|it| it.is_ascii_uppercase()).count();
        let is_begun = method > 0 && bytes[method..].starts_with(b" /") && !line.is_over;
        (!is_begun).then_some(Self::Other)
    }
}

/// Watches for a request that came in pieces, and so was taken for another protocol.
#[derive(Default)]
pub(super) struct FirstLine {
    /// The end of the line so far, with each run of spaces as one.
    end: Vec<u8>,
    pub(super) is_over: bool,
}

impl FirstLine {
    /// Whether `next` completes a first line that is HTTP/1's.
    pub(super) fn is_request(&mut self, next: &[u8]) -> bool {
        for &byte in next {
            match byte {
                _ if self.is_over => break,
                b'\n' if !self.end.is_empty() => {
                    self.is_over = true;
                    let mut words = self.end.trim_ascii_end().rsplit(|&it| it == b' ');
                    let version = words.next().unwrap_or_default().to_ascii_uppercase();
                    return words.next().is_some() && version.starts_with(b"HTTP/1");
                }
                _ if byte.is_ascii_whitespace() => {
                    self.end.extend(self.end.last().filter(|&&it| it != b' ').map(|_| b' '));
                }
                ..b' ' => self.is_over = true,
                _ => self.end.push(byte),
            }
            self.end.drain(..self.end.len().saturating_sub(LINE_END_BYTES));
        }
        false
    }
}

#[cfg(any(test, fuzzing))]
mod fuzzing;
#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::sys::properties::seeded;

    #[test]
    fn only_what_may_be_tls_or_http_is_waited_for() {
        for (bytes, expected) in [
            (&b"GET /a HTTP/1.1\r\n"[..], Some(Greeting::Http)),
            (b"\r\nget http://a/ http/1.0\n", Some(Greeting::Http)),
            (b"GET /a", None),
            (b"\x16\x03\x01", None),
            (b"\x16\x03\x01\0\x04\x02\0\0\0", Some(Greeting::Malformed)),
            (b"PING", Some(Greeting::Other)),
            (b"GET /key\r\n", Some(Greeting::Other)),
            (b"SSH-2.0-x\r\n", Some(Greeting::Other)),
            (b"PRI * HTTP/2.0\r\n", Some(Greeting::Other)),
            (b"\x05\x01\0GET / HTTP/1.1\r\n", Some(Greeting::Other)),
        ] {
            assert_eq!(Greeting::of(bytes), expected, "{}", bytes.escape_ascii());
        }
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn a_request_line_is_seen_however_it_is_cut(
            line in "(\r\n){0,2}[A-Z]{3,7} {1,30}/[!-~]{0,40}[ \t]{1,30}HTTP/1\\.[01] {0,30}\r?\n",
            size in 1..20_usize,
        ) {
            let mut first = FirstLine::default();
            prop_assert!(line.as_bytes().chunks(size).any(|chunk| first.is_request(chunk)));
        }
    }
}
