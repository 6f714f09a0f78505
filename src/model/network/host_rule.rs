//! One entry of a host list.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU16;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::host::{Destination, Host};

/// What an entry with no port means.
const WEB_PORTS: [u16; 2] = [443, 80];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct HostRule {
    pub(crate) pattern: HostPattern,
    port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum HostPattern {
    Exact(Host),
    /// `*.NAME`: every name beneath it, at any depth, but not itself.
    Beneath(String),
    /// `*`
    Any,
}

impl HostRule {
    /// The entry that people would write for it. A mere lookup has no port.
    pub(crate) fn for_host(host: &Host, port: Option<u16>) -> Self {
        let is_usual = |port: &u16| WEB_PORTS.contains(port) && !host.is_loopback();
        Self { pattern: HostPattern::Exact(host.clone()), port: port.filter(|it| !is_usual(it)) }
    }

    pub(crate) fn only(Destination { host, port }: &Destination) -> Self {
        Self { pattern: HostPattern::Exact(host.clone()), port: Some(*port) }
    }

    pub(crate) fn matches(&self, destination: &Destination) -> bool {
        self.ports().contains(&destination.port) && self.pattern.matches(&destination.host)
    }

    /// Whether this allows all that `other` does. `*` leaves out what may not be public.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let hosts = match (&self.pattern, &other.pattern) {
            (ours, theirs) if ours == theirs => true,
            (ours, HostPattern::Exact(host @ Host::Name(_))) if !host.is_localhost() => {
                ours.matches(host)
            }
            (ours @ (HostPattern::Beneath(_) | HostPattern::Any), HostPattern::Beneath(name)) => {
                ours.matches(&Host::Name(name.clone()))
            }
            _ => false,
        };
        hosts && other.ports().iter().all(|port| self.ports().contains(port))
    }

    pub(crate) fn ports(&self) -> &[u16] {
        self.port.as_ref().map_or(&WEB_PORTS, std::slice::from_ref)
    }
}

impl HostPattern {
    pub(crate) fn matches(&self, host: &Host) -> bool {
        match (self, host) {
            (Self::Exact(listed), _) => listed.is_same_as(host),
            (Self::Beneath(parent), Host::Name(name)) => {
                name.strip_suffix(parent).is_some_and(|labels| labels.ends_with('.'))
            }
            (Self::Beneath(_), Host::Address(_)) => false,
            (Self::Any, _) => true,
        }
    }
}

/// No error quotes the entry, which could be a URL with a password.
impl FromStr for HostRule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const MALFORMED: &str = "this is not a host; write one such as \"api.example.com\", \
                                 \"*.example.com\", \"localhost:5432\" or \"[2001:db8::1]:443\"";
        let text = text.trim();
        if text.contains("://") || text.contains('@') {
            return Err("a host is not a URL; write its name alone, as in \"api.example.com\"");
        }
        if let Some((before, _)) = text.split_once('/') {
            return Err(match before.parse::<IpAddr>() {
                Ok(_) => "a range of addresses cannot be listed; list each address, or its name",
                Err(_) => "a host has no path; write its name alone, as in \"api.example.com\"",
            });
        }
        if let Ok(address) = text.parse::<Ipv6Addr>() {
            return Ok(Self::for_host(&IpAddr::from(address).into(), None));
        }
        if text.parse::<u64>().is_ok() {
            return Err("a port needs its host, as in \"api.example.com:8443\" or \"*:8443\"");
        }
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => {
                let port = port.parse::<NonZeroU16>();
                (host, Some(port.map_err(|_| "a port is one number from 1 to 65535")?.get()))
            }
            None => (text, None),
        };
        let parent = host.strip_prefix("*.");
        let pattern = match (parent, Host::parse(parent.unwrap_or(host))) {
            _ if host == "*" => HostPattern::Any,
            (Some(_), Some(Host::Name(name))) => HostPattern::Beneath(name),
            // `10.1` and `010.0.0.1` are addresses to a URL, but not the ones that they seem.
            (None, Some(Host::Address(_)))
                if !host.starts_with('[') && host.parse::<IpAddr>().is_err() =>
            {
                return Err(MALFORMED);
            }
            (None, Some(host)) => HostPattern::Exact(host),
            _ if parent.unwrap_or(host).contains('*') => {
                return Err("`*` stands alone, or for a name's start, as in \"*.example.com\"");
            }
            _ => return Err(MALFORMED),
        };
        Ok(Self { pattern, port })
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pattern {
            HostPattern::Exact(host) => host.fmt(f)?,
            HostPattern::Beneath(parent) => write!(f, "*.{parent}")?,
            HostPattern::Any => f.write_str("*")?,
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl TryFrom<String> for HostRule {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<HostRule> for String {
    fn from(rule: HostRule) -> Self {
        rule.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(text: &str) -> HostRule {
        text.parse().unwrap()
    }

    #[test]
    fn an_entry_has_one_spelling() {
        for (written, spelt) in [
            (" API.Example.com. ", "api.example.com"),
            ("bücher.example:8443", "xn--bcher-kva.example:8443"),
            ("*.Example.com:22", "*.example.com:22"),
            ("2001:DB8::1", "[2001:db8::1]"),
            ("[::ffff:10.0.0.1]:1", "10.0.0.1:1"),
            ("*:22", "*:22"),
        ] {
            assert_eq!(rule(written).to_string(), spelt);
            assert_eq!(rule(spelt), rule(written));
        }
    }

    #[test]
    fn what_is_not_a_host_is_refused() {
        let texts = ",a b,a..b,.a,a:,a:0,a:65536,a:*,a:1:2,443,a/b,10.0.0.0/8,https://a,u@a,*a.b,\
                     a.*.b,**.b,*.,*.10.0.0.1,10.1,010.0.0.1,0x7f.0.0.1,[::1,%61.b,a\"b";
        for text in texts.split(',') {
            assert!(text.parse::<HostRule>().is_err(), "{text:?}");
        }
    }

    #[test]
    fn an_entry_matches_its_hosts_and_ports_alone() {
        for (entry, host, port, matches) in [
            ("a.example", "a.example", 443, true),
            ("a.example", "a.example", 80, true),
            ("a.example", "a.example", 22, false),
            ("a.example:22", "a.example", 443, false),
            ("a.example", "b.a.example", 443, false),
            ("*.a.example", "c.b.a.example", 443, true),
            ("*.a.example", "a.example", 443, false),
            ("*.a.example", "ba.example", 443, false),
            ("localhost:1", "[::1]", 1, true),
            ("localhost:1", "127.0.0.2", 1, false),
            ("127.0.0.1:1", "[::1]", 1, false),
        ] {
            let destination = Destination { host: Host::parse(host).unwrap(), port };
            assert_eq!(rule(entry).matches(&destination), matches, "{entry} {destination}");
        }
    }

    #[test]
    fn a_wider_entry_covers_a_narrower_one() {
        for (wide, narrow) in [("*", "a.b:80"), ("*", "*.b"), ("*.b", "*.a.b"), ("a", "a:443")] {
            assert!(rule(wide).covers(&rule(narrow)), "{wide} {narrow}");
            assert!(!rule(narrow).covers(&rule(wide)), "{wide} {narrow}");
        }
        for (one, other) in [("*", "localhost"), ("*", "10.0.0.1"), ("b", "*.b"), ("*", "a:22")] {
            assert!(!rule(one).covers(&rule(other)), "{one} {other}");
        }
    }
}
