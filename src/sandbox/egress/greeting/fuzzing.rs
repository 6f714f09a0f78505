//! However a greeting is cut into reads, the gateway sees the name or request that the host will.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{FirstLine, Greeting};
use crate::sys::fuzzing::{Check, in_pieces};

static REQUEST_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)^(\r?\n)*[!-~]+[ \t]+[!-\xff]+[ \t]+(?i:HTTP)/1\.[0-9][ \t]*\r?\n").unwrap()
});

impl Check {
    pub(crate) fn greeting(bytes: &[u8]) {
        let (whole, mut read) = (Greeting::of(bytes), 0);
        let early = in_pieces(bytes).find_map(|piece| {
            read += piece.len();
            Greeting::of(&bytes[..read])
        });
        let mut line = FirstLine::default();
        let is_noticed = in_pieces(bytes).any(|piece| line.is_request(piece));
        assert_eq!(is_noticed, whole == Some(Greeting::Http));
        assert!(is_noticed || !REQUEST_LINE.is_match(bytes), "a request passes unchecked");
        match (&early, &whole) {
            // The tunnel notices the first of these, and the host refuses the second.
            (Some(Greeting::Other), Some(Greeting::Http) | None) => {}
            (Some(Greeting::Tls(_)), Some(Greeting::Malformed)) => {}
            _ => assert_eq!(early, whole),
        }
        if let Some(Greeting::Tls(name)) = early {
            let mut names = names_in(&bytes[..read]).expect("a host could not read this greeting");
            // An address is no way to another host's site.
            names.retain(|it| it.parse::<std::net::IpAddr>().is_err());
            assert_eq!(Vec::from_iter(name), names);
        }
    }
}

/// Every host name in a ClientHello, read by RFC 8446 and RFC 6066 without rustls.
fn names_in(mut records: &[u8]) -> Option<Vec<String>> {
    let mut handshake = Vec::new();
    while let Some([0x16, _, _]) = records.split_off(..3) {
        let Some(fragment) = counted(&mut records, 2) else { break };
        handshake.extend(fragment);
    }
    // After the version and the random bytes come the session, the ciphers and the compressions.
    let mut hello = counted(&mut handshake.strip_prefix(&[1])?, 3)?.get(34..)?;
    for width in [1, 2, 1] {
        counted(&mut hello, width)?;
    }
    let (mut extensions, mut names) = (counted(&mut hello, 2).unwrap_or_default(), Vec::new());
    while let Some(kind) = extensions.split_off(..2) {
        let mut extension = counted(&mut extensions, 2)?;
        let mut list = if kind == [0, 0] { counted(&mut extension, 2)? } else { &[] };
        while let Some((kind, name)) = list.split_off(..1).zip(counted(&mut list, 2)) {
            // With a closing dot it is the same host.
            let name = String::from_utf8_lossy(name.strip_suffix(b".").unwrap_or(name));
            names.extend((kind == [0]).then(|| name.to_lowercase()));
        }
    }
    Some(names)
}

/// Takes a length of `width` bytes, and then as many.
fn counted<'a>(bytes: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let length = bytes.split_off(..width)?.iter().fold(0, |sum, &it| sum << 8 | usize::from(it));
    bytes.split_off(..length)
}
