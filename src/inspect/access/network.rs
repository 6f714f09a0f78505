//! A role's network and secrets, as reports show and compare them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::Network;
use crate::model::network::{HostRule, OWN_SERVERS, SecretRule};

/// `network`, as the config writes it.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum NetworkRights {
    All(bool),
    Ports(BTreeSet<u16>),
    /// With the secrets' hosts. Never empty, since that would read as a list of ports.
    Hosts(BTreeSet<String>),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SecretRights {
    pub(super) hosts: BTreeSet<String>,
    /// `None` allows every request.
    pub(super) allow: Option<BTreeSet<String>>,
}

impl From<&Network> for NetworkRights {
    fn from(network: &Network) -> Self {
        match network {
            Network::Open => Self::All(true),
            Network::Ports(ports) => Self::Ports(ports.iter().copied().collect()),
            Network::Hosts(list) if list.rules().next().is_none() => {
                Self::Hosts([OWN_SERVERS.to_owned()].into())
            }
            Network::Hosts(list) => Self::Hosts(texts(list.rules())),
            Network::Closed => Self::All(false),
        }
    }
}

impl NetworkRights {
    /// All that it allows, each in words that also identify it.
    pub(super) fn grants(&self) -> Vec<String> {
        match self {
            Self::All(true) => vec!["the whole network".to_owned()],
            Self::All(false) => Vec::new(),
            Self::Ports(ports) => {
                let ports = ports.iter().map(|port| format!("the network on port {port}"));
                ports.chain(["name lookups on the network".to_owned()]).collect()
            }
            Self::Hosts(hosts) => {
                let hosts = rules(hosts).map(|rule| host_grant(&rule));
                hosts.chain(["servers of its own on loopback".to_owned()]).collect()
            }
        }
    }

    /// The grants of `other` that lie within this.
    pub(super) fn implied(&self, other: &Self) -> Vec<String> {
        let covers = |rule: &HostRule| match self {
            Self::All(is_open) => *is_open,
            Self::Ports(ports) => rule.ports().iter().all(|port| ports.contains(port)),
            Self::Hosts(hosts) => rules(hosts).any(|own| own.covers(rule)),
        };
        match (self, other) {
            (Self::All(true), _) => other.grants(),
            (_, Self::Hosts(hosts)) => {
                rules(hosts).filter(covers).map(|it| host_grant(&it)).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl SecretRights {
    pub(super) fn of(network: &Network) -> BTreeMap<String, Self> {
        let describe = |SecretRule { name, hosts, allow, .. }: &SecretRule| {
            (name.clone(), Self { hosts: texts(hosts), allow: allow.as_ref().map(texts) })
        };
        network.host_list().iter().flat_map(|list| &list.secrets).map(describe).collect()
    }

    pub(super) fn grants(&self, name: &str) -> Vec<String> {
        let hosts = self.hosts.iter().map(|host| format!("sending the secret {name} to {host}"));
        let requests = match &self.allow {
            Some(rules) => {
                rules.iter().map(|it| format!("`{it}` with the secret {name}")).collect()
            }
            None => vec![format!("any request with the secret {name}")],
        };
        hosts.chain(requests).collect()
    }

    /// The grants of `other` that lie within this.
    pub(super) fn implied(&self, other: &Self, name: &str) -> Vec<String> {
        let is_covered = |host: &&String| {
            host.parse().is_ok_and(|rule| rules(&self.hosts).any(|own| own.covers(&rule)))
        };
        let hosts = other.hosts.iter().filter(is_covered).cloned().collect();
        let allow = if self.allow.is_none() { other.allow.clone() } else { Some(BTreeSet::new()) };
        Self { hosts, allow }.grants(name)
    }
}

fn host_grant(rule: &HostRule) -> String {
    format!("the host {rule}")
}

fn rules(hosts: &BTreeSet<String>) -> impl Iterator<Item = HostRule> {
    hosts.iter().filter(|host| *host != OWN_SERVERS).filter_map(|host| host.parse().ok())
}

fn texts<T: ToString>(items: impl IntoIterator<Item = T>) -> BTreeSet<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}
