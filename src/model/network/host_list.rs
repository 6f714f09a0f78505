//! The hosts that a role reaches, and which of its secrets goes to which.

use std::net::{IpAddr, SocketAddr};

use serde::{Deserialize, Serialize};

use super::host::{Destination, Host};
use super::host_rule::{HostPattern, HostRule};
use super::request_rule::RequestRule;
use super::scope::Scope;

/// How every stand-in for a secret begins.
pub(crate) const STAND_IN_PREFIX: &str = "rappmcp_standin_";

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct HostList {
    /// Those of `network`.
    pub(crate) hosts: Vec<HostRule>,
    pub(crate) private_network: bool,
    pub(crate) secrets: Vec<SecretRule>,
    /// Set where the list stands in for a closed network, so that what is refused has a name.
    pub(crate) refuses_servers: bool,
}

/// All of a secret but its value, which may change while a process runs.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SecretRule {
    pub(crate) name: String,
    pub(crate) stand_in: String,
    pub(crate) hosts: Vec<HostRule>,
    /// `None` allows every request.
    pub(crate) allow: Option<Vec<RequestRule>>,
}

impl HostList {
    /// The hosts of `network`, and of the secrets.
    pub(crate) fn rules(&self) -> impl Iterator<Item = &HostRule> {
        self.hosts.iter().chain(self.secrets.iter().flat_map(|secret| &secret.hosts))
    }

    /// For a name, what it resolves to must pass [`Self::may_dial`] too.
    pub(crate) fn allows(&self, destination: &Destination) -> bool {
        let is_in_scope = match &destination.host {
            Host::Address(address) => self.is_in_scope(*address),
            name => !name.is_localhost() || self.private_network,
        };
        self.names(destination) || is_in_scope && self.rules().any(|it| it.matches(destination))
    }

    /// Whether an entry other than `*` allows it.
    pub(crate) fn names(&self, destination: &Destination) -> bool {
        self.rules().any(|rule| rule.pattern != HostPattern::Any && rule.matches(destination))
    }

    /// Whether `address` may be dialled for a name that is allowed.
    pub(crate) fn may_dial(&self, address: SocketAddr) -> bool {
        self.is_in_scope(address.ip()) || self.names(&address.into())
    }

    pub(crate) fn secrets_for(
        &self,
        destination: &Destination,
    ) -> impl Iterator<Item = &SecretRule> {
        self.secrets.iter().filter(|it| it.hosts.iter().any(|rule| rule.matches(destination)))
    }

    fn is_in_scope(&self, address: IpAddr) -> bool {
        match Scope::of(address) {
            Scope::Public => true,
            Scope::Private => self.private_network,
            Scope::Special => false,
        }
    }
}

impl SecretRule {
    pub(crate) fn allows(&self, method: &str, path: &str) -> bool {
        self.allow.as_ref().is_none_or(|rules| rules.iter().any(|it| it.matches(method, path)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(entries: &[&str], private_network: bool) -> HostList {
        let hosts = entries.iter().map(|entry| entry.parse().unwrap()).collect();
        HostList { hosts, private_network, ..HostList::default() }
    }

    #[test]
    fn what_is_not_public_needs_its_own_entry_or_private_network() {
        for (address, by_star, with_private_network) in [
            ("8.8.8.8:443", true, true),
            ("10.0.0.1:443", false, true),
            ("127.0.0.1:443", false, true),
            ("[::ffff:127.0.0.1]:443", false, true),
            ("169.254.169.254:443", false, false),
        ] {
            let socket: SocketAddr = address.parse().unwrap();
            let passes = |list: HostList| {
                assert_eq!(list.allows(&socket.into()), list.may_dial(socket), "{address}");
                list.may_dial(socket)
            };
            assert_eq!(passes(list(&["*"], false)), by_star, "{address}");
            assert_eq!(passes(list(&["*"], true)), with_private_network, "{address}");
            assert!(passes(list(&[address], false)), "{address}");
        }
    }
}
