//! A host and a port, each with one spelling, so that comparing them is comparing text.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

const LOCALHOST: &str = "localhost";
const MAX_NAME_BYTES: usize = 253;
const MAX_LABEL_BYTES: usize = 63;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Host {
    /// Lower-case ASCII, with no dot at its end.
    Name(String),
    /// Never an IPv4 address in IPv6 form.
    Address(IpAddr),
}

impl Host {
    /// What the name `localhost` stands for, whatever a name server says.
    pub(crate) const LOOPBACK: [IpAddr; 2] =
        [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

    /// As a URL has it, so an IPv6 address is in brackets.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        if text.contains('%') {
            return None;
        }
        match url::Host::parse(text.strip_suffix('.').unwrap_or(text)).ok()? {
            url::Host::Ipv4(address) => Some(IpAddr::from(address).into()),
            url::Host::Ipv6(address) => Some(IpAddr::from(address).into()),
            url::Host::Domain(name) => {
                let is_label = |label: &str| {
                    (1..=MAX_LABEL_BYTES).contains(&label.len())
                        && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
                };
                (name.len() <= MAX_NAME_BYTES && name.split('.').all(is_label))
                    .then_some(Self::Name(name))
            }
        }
    }

    pub(crate) fn localhost() -> Self {
        Self::Name(LOCALHOST.to_owned())
    }

    pub(crate) fn is_localhost(&self) -> bool {
        matches!(self, Self::Name(name) if name == LOCALHOST)
    }

    /// Whether it is this machine by its very spelling.
    pub(crate) fn is_loopback(&self) -> bool {
        self.is_localhost() || matches!(self, Self::Address(address) if address.is_loopback())
    }

    /// Equal, or else one is `localhost` and the other an address of it.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (name @ Self::Name(_), Self::Address(address))
            | (Self::Address(address), name @ Self::Name(_)) => {
                name.is_localhost() && Self::LOOPBACK.contains(address)
            }
            _ => self == other,
        }
    }
}

impl From<IpAddr> for Host {
    fn from(address: IpAddr) -> Self {
        Self::Address(address.to_canonical())
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Address(IpAddr::V4(address)) => address.fmt(f),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Destination {
    pub(crate) host: Host,
    pub(crate) port: u16,
}

impl From<SocketAddr> for Destination {
    fn from(address: SocketAddr) -> Self {
        Self { host: address.ip().into(), port: address.port() }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}
