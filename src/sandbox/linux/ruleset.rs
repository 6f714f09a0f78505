//! The Landlock rules: what is restricted, and which ports are allowed.

use std::io;
use std::os::fd::OwnedFd;

use landlock::{
    ABI, Access, AccessFs, AccessNet, NetPort, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope,
};

use super::{Setting, file_rules, since};
use crate::model::Network;
use crate::sandbox::Confinement;
use crate::sandbox::egress::DNS_PORT;

/// Stands for whichever local port the kernel picks.
const ANY_PORT: u16 = 0;

pub(super) fn is_needed(confinement: &Confinement, abi: i32) -> bool {
    // Any ruleset also keeps a process from tracing the gateway, and reaching out through it.
    let is_brokered = confinement.network.host_list().is_some();
    (confinement.files.is_some() || is_brokered) && abi >= since::FILES
        || limits_ports(confinement, abi)
}

/// Under a host list no port is allowed, since only the broker connects and binds.
fn limits_ports(confinement: &Confinement, abi: i32) -> bool {
    matches!(confinement.network, Network::Ports(_) | Network::Hosts(_)) && abi >= since::TCP
}

pub(super) fn build(
    confinement: &Confinement,
    setting: &Setting<'_>,
) -> io::Result<Option<OwnedFd>> {
    let abi = setting.abi;
    if !is_needed(confinement, abi) {
        return Ok(None);
    }
    let mut ruleset = without_rules(confinement, abi).map_err(io::Error::other)?;
    if let Some(files) = &confinement.files {
        file_rules::allow(&mut ruleset, files, confinement.brokered.is_some(), setting)?;
    }
    if let Network::Ports(ports) = &confinement.network
        && limits_ports(confinement, abi)
    {
        ruleset = allow_ports(ruleset, ports, abi).map_err(io::Error::other)?;
    }
    Ok(ruleset.into())
}

fn without_rules(confinement: &Confinement, abi: i32) -> Result<RulesetCreated, RulesetError> {
    let version = ABI::from(abi);
    let mut ruleset = Ruleset::default();
    if confinement.files.is_some() {
        ruleset = ruleset.handle_access(AccessFs::from_all(version))?;
        if abi >= since::SIGNALS {
            ruleset = ruleset.scope(Scope::from_all(version))?;
        }
    }
    if limits_ports(confinement, abi) {
        ruleset = ruleset.handle_access(AccessNet::from_all(version))?;
    } else if confinement.files.is_none() {
        // A ruleset must handle something.
        ruleset = ruleset.handle_access(AccessFs::MakeBlock)?;
    }
    ruleset.create()
}

fn allow_ports(
    mut ruleset: RulesetCreated,
    ports: &[u16],
    abi: i32,
) -> Result<RulesetCreated, RulesetError> {
    for &port in ports.iter().chain(&[DNS_PORT]) {
        ruleset = ruleset.add_rule(NetPort::new(port, AccessNet::ConnectTcp))?;
    }
    if abi >= since::UDP {
        ruleset = ruleset
            .add_rule(NetPort::new(DNS_PORT, AccessNet::ConnectSendUdp))?
            .add_rule(NetPort::new(ANY_PORT, AccessNet::BindUdp))?;
    }
    Ok(ruleset)
}
