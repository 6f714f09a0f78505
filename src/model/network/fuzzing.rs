//! A host has one spelling, and an entry of a list allows the hosts that it names and no others.

use std::net::IpAddr;

use super::{Destination, Host, HostPattern, HostRule};
use crate::sys::fuzzing::Check;

impl Check {
    /// Each of the first lines is tried as a host, and as an entry.
    pub(crate) fn host_rules(bytes: &[u8]) {
        let Ok(text) = str::from_utf8(bytes) else { return };
        let lines = Vec::from_iter(text.lines().take(4));
        let hosts = Vec::from_iter(lines.iter().filter_map(|it| Host::parse(it)));
        let rules = Vec::from_iter(lines.iter().filter_map(|it| it.parse::<HostRule>().ok()));
        hosts.iter().for_each(Self::host);
        for rule in &rules {
            assert_eq!(rule.to_string().parse().as_ref(), Ok(rule));
            for host in &hosts {
                assert_eq!(rule.pattern.matches(host), fits(&rule.pattern, host), "{rule} {host}");
                let to = Destination { host: host.clone(), port: rule.ports()[0] };
                for wider in rules.iter().filter(|it| it.covers(rule) && rule.matches(&to)) {
                    assert!(wider.matches(&to), "{wider} covers {rule}, but not {to}");
                }
            }
        }
    }

    pub(crate) fn host(host: &Host) {
        let spelt = host.to_string();
        assert_eq!(Host::parse(&spelt).as_ref(), Some(host));
        assert_eq!(Host::parse(&spelt.to_ascii_uppercase()).as_ref(), Some(host));
        let url = url::Url::parse(&format!("http://{spelt}/")).unwrap();
        assert_eq!(url.host_str().and_then(Host::parse).as_ref(), Some(host));
        if let Host::Name(name) = host {
            assert_eq!(url.domain(), Some(&**name));
            // A resolver would take it for an address.
            assert!(!name.bytes().all(|it| it.is_ascii_digit() || it == b'.'), "{name}");
        }
        // As a refusal suggests it.
        let entry: HostRule = HostRule::for_host(host, Some(22)).to_string().parse().unwrap();
        assert_eq!(entry, HostRule::only(&Destination { host: host.clone(), port: 22 }));
    }
}

/// Label by label.
fn fits(pattern: &HostPattern, host: &Host) -> bool {
    let labels = |name: &str| Vec::from_iter(name.split('.').map(str::to_owned));
    let is_own = |name: &str, address: &IpAddr| {
        name == "localhost" && matches!(&*address.to_string(), "127.0.0.1" | "::1")
    };
    match (pattern, host) {
        (HostPattern::Any, _) => true,
        (HostPattern::Beneath(parent), Host::Name(name)) => {
            labels(name)[1..].ends_with(&labels(parent))
        }
        (HostPattern::Beneath(_), Host::Address(_)) => false,
        (HostPattern::Exact(Host::Name(name)), Host::Address(address))
        | (HostPattern::Exact(Host::Address(address)), Host::Name(name)) => is_own(name, address),
        (HostPattern::Exact(listed), _) => listed.to_string() == host.to_string(),
    }
}
