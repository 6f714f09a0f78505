//! A reply to any query is one that a resolver can read, about the name that it asked for.

use super::{HEADER_BYTES, Question, TYPE_A, TYPE_AAAA};
use crate::model::network::Host;
use crate::sys::fuzzing::Check;

impl Check {
    pub(crate) fn dns_question(query: &[u8]) {
        let Some(question) = Question::parse(query) else { return };
        assert!(query[2] & 0xf8 == 0, "a reply, or another kind of query, is answered");
        let (mut rest, mut name) = (&query[HEADER_BYTES..], Vec::new());
        while let [length @ 1..=255, after @ ..] = rest {
            let label;
            (label, rest) = after.split_at(usize::from(*length));
            name.extend(label.iter().chain(b".").map(u8::to_ascii_lowercase));
        }
        let (asked, kind) = (&query[..query.len() - rest.len() + 5], [rest[1], rest[2]]);
        question.host.iter().for_each(Self::host);
        if let Some(Host::Name(read)) = question.host.as_ref().filter(|_| name.is_ascii()) {
            assert_eq!(read, String::from_utf8_lossy(&name).trim_end_matches('.'));
        }

        let absent = question.reply(None);
        assert_eq!(absent[3..HEADER_BYTES], [0x83, 0, 1, 0, 0, 0, 0, 0, 0]);
        assert_eq!(absent[HEADER_BYTES..], asked[HEADER_BYTES..]);
        let reply = question.reply(Some(&Host::LOOPBACK));
        assert_eq!(reply[..2], query[..2]);
        let record = reply[HEADER_BYTES..].strip_prefix(&asked[HEADER_BYTES..]).unwrap();
        let address_bytes = match u16::from_be_bytes(kind) {
            TYPE_A => 4,
            TYPE_AAAA => 16,
            _ => return assert_eq!((reply[7], record.len()), (0, 0)),
        };
        assert_eq!((reply[7], &record[2..4], record[11]), (1, &kind[..], address_bytes));
        assert_eq!(record.len(), 12 + usize::from(address_bytes));
    }
}
