//! What of the network a role's processes may reach.

// Other platforms read host lists, but have no broker that would apply them.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

#[cfg(any(test, fuzzing))]
mod fuzzing;
mod host;
mod host_list;
mod host_rule;
mod request_rule;
mod scope;
mod traffic;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use self::host::{Destination, Host};
pub(crate) use self::host_list::{HostList, STAND_IN_PREFIX, SecretRule};
pub(crate) use self::host_rule::{HostPattern, HostRule};
pub(crate) use self::request_rule::RequestRule;
pub(crate) use self::scope::Scope;
pub(crate) use self::traffic::{NO_UDP, Obstacle, Traffic, TrafficLog};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Network {
    #[default]
    Open,
    /// Outgoing TCP to these, and name lookups.
    Ports(Vec<u16>),
    /// TCP to these through the gateway, and to a call's own servers.
    Hosts(Arc<HostList>),
    Closed,
}

impl Network {
    pub(crate) fn host_list(&self) -> Option<&Arc<HostList>> {
        match self {
            Self::Hosts(list) => Some(list),
            Self::Open | Self::Ports(_) | Self::Closed => None,
        }
    }
}

/// The entry of a host list for the servers that a call starts itself.
pub(crate) const OWN_SERVERS: &str = "self";
