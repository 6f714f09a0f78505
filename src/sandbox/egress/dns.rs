//! The name server that a role's programs talk to. It asks nobody.

use std::io;
use std::net::IpAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, UnixDatagram};

use super::session::Session;
use super::system_names::SystemNames;
use crate::model::network::{Host, HostList, HostPattern, NO_UDP, Obstacle};

pub(in crate::sandbox) const DNS_PORT: u16 = 53;

const HEADER_BYTES: usize = 12;
/// A question takes 259 bytes at most. What follows it is of no interest.
const MAX_QUERY_BYTES: usize = 1024;
const TYPE_A: u16 = 1;
const TYPE_AAAA: u16 = 28;
const NO_SUCH_NAME: u8 = 3;
const TTL_SECONDS: u32 = 60;

pub(in crate::sandbox) async fn answer_stream(
    session: &Session,
    client: TcpStream,
) -> io::Result<()> {
    let (mut client, mut space) = (BufReader::new(client), [0; MAX_QUERY_BYTES]);
    loop {
        let length = usize::from(client.read_u16().await?);
        let query = space.get_mut(..length).ok_or(io::ErrorKind::InvalidData)?;
        client.read_exact(query).await?;
        let reply = answer(session, query).await.ok_or(io::ErrorKind::InvalidData)?;
        client.write_all(&[&(reply.len() as u16).to_be_bytes(), &reply[..]].concat()).await?;
    }
}

/// `client` is what the program takes for a UDP socket.
pub(in crate::sandbox) async fn answer_datagrams(
    session: &Session,
    client: UnixDatagram,
) -> io::Result<()> {
    let mut space = [0; MAX_QUERY_BYTES];
    while let length @ 1.. = client.recv(&mut space).await? {
        match answer(session, &space[..length]).await {
            Some(reply) => drop(client.send(&reply).await?),
            None => session.report(Obstacle::Socket(NO_UDP.to_owned())),
        }
    }
    Ok(())
}

async fn answer(session: &Session, query: &[u8]) -> Option<Vec<u8>> {
    let question = Question::parse(query)?;
    let system = session.egress.system_names.clone().load().await;
    let found = question.host.as_ref().and_then(|host| addresses(session, &system, host));
    Some(question.reply(found.as_deref()))
}

/// An unlisted name gets an address too, so that its refusal can name the port.
fn addresses(session: &Session, system: &SystemNames, host: &Host) -> Option<Vec<IpAddr>> {
    let (Host::Name(name), list) = (host, &*session.egress.list) else { return None };
    let is_own = host.is_localhost() || name.ends_with(".localhost");
    if is_named(list, host) && !host.is_localhost() {
        return Some(vec![session.names.address_of(host).into()]);
    }
    if is_own || system.this_machine.as_ref() == Some(host) {
        return Some(Host::LOOPBACK.into());
    }
    // Told that this does not exist, the resolver goes on to the name that it was given.
    let mut bare = system.search.iter().filter_map(|it| name.strip_suffix(it)?.strip_suffix('.'));
    if name.ends_with(".arpa")
        || bare.any(|bare| bare.contains('.') || is_named(list, &Host::Name(bare.to_owned())))
    {
        return None;
    }
    if !list.rules().any(|rule| rule.pattern.matches(host)) {
        session.report(Obstacle::Unlisted(host.clone(), None));
    }
    Some(vec![session.names.address_of(host).into()])
}

fn is_named(list: &HostList, host: &Host) -> bool {
    list.rules().any(|rule| rule.pattern != HostPattern::Any && rule.pattern.matches(host))
}

struct Question<'a> {
    /// The header and the question, which a reply repeats.
    bytes: &'a [u8],
    host: Option<Host>,
    kind: u16,
}

impl<'a> Question<'a> {
    fn parse(query: &'a [u8]) -> Option<Self> {
        // A standard query with one question.
        let [_, _, ..0x08, _, 0, 1, ..] = query else { return None };
        let (mut labels, mut at) = (Vec::new(), HEADER_BYTES);
        while let length @ 1.. = usize::from(*query.get(at)?) {
            labels.push(query.get(at + 1..=at + length)?);
            at += 1 + length;
        }
        let bytes = query.get(..at + 5)?;
        let host = str::from_utf8(&labels.join(&b'.')).ok().and_then(Host::parse);
        Some(Self { bytes, host, kind: u16::from_be_bytes([bytes[at + 1], bytes[at + 2]]) })
    }

    /// `None` says that there is no such name.
    fn reply(&self, addresses: Option<&[IpAddr]>) -> Vec<u8> {
        let data = addresses.into_iter().flatten().find_map(|address| match (address, self.kind) {
            (IpAddr::V4(address), TYPE_A) => Some(address.octets().to_vec()),
            (IpAddr::V6(address), TYPE_AAAA) => Some(address.octets().to_vec()),
            _ => None,
        });
        let code = if addresses.is_some() { 0 } else { NO_SUCH_NAME };
        let mut reply = self.bytes.to_vec();
        // A response, from a server that recurses.
        reply[2..4].copy_from_slice(&[0x80 | self.bytes[2] & 1, 0x80 | code]);
        reply[6..HEADER_BYTES].copy_from_slice(&[0, data.is_some().into(), 0, 0, 0, 0]);
        if let Some(data) = data {
            // The question's name by reference, then its type and class.
            reply.extend([0xc0, HEADER_BYTES as u8]);
            reply.extend(&self.bytes[self.bytes.len() - 4..]);
            reply.extend(TTL_SECONDS.to_be_bytes());
            reply.extend([0, data.len() as u8].into_iter().chain(data));
        }
        reply
    }
}

#[cfg(any(test, fuzzing))]
mod fuzzing;
#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::sys::properties::seeded;

    const QUERY: &[u8] = b"\x12\x34\x01\0\0\x01\0\0\0\0\0\0\x01A\x02bc\0\0\x01\0\x01";

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn a_damaged_query_is_dropped_or_gets_a_reply_that_repeats_it(
            (at, byte) in (0..QUERY.len(), any::<u8>()),
            length in 0..2 * QUERY.len(),
        ) {
            let mut query = QUERY.to_vec();
            query[at] = byte;
            query.resize(length, 0);
            if let Some(question) = Question::parse(&query) {
                let reply = question.reply(Some(&Host::LOOPBACK));
                prop_assert_eq!(&reply[..2], &query[..2]);
                prop_assert!(reply[HEADER_BYTES..].starts_with(&question.bytes[HEADER_BYTES..]));
            } else {
                prop_assert!(!query.starts_with(QUERY));
            }
        }
    }
}
