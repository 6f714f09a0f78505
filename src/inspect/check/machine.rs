//! What this machine enforces, which another may not.

use std::fmt;

use serde::Serialize;

use crate::config::Config;
use crate::model::Network;
use crate::sandbox::{Confinement, Files, broker_obstacle, gaps};

#[derive(Serialize)]
pub(super) struct Machine {
    sandbox: &'static str,
    /// Whether or not a role asks for it.
    cannot_enforce: Vec<String>,
}

impl Machine {
    pub(super) fn under(config: &Config) -> Self {
        let every_limit = Confinement {
            files: Some(Files::default()),
            network: Network::Ports(Vec::new()),
            memory: Some(u64::MAX),
            ..Confinement::default()
        };
        let mut cannot_enforce = gaps(&every_limit);
        let hosts = |why| format!("a list of hosts in `network`: {why}");
        cannot_enforce.extend(broker_obstacle().map(hosts));
        Self { sandbox: config.sandbox.as_str(), cannot_enforce }
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Sandbox: {}. This machine ", self.sandbox)?;
        if self.cannot_enforce.is_empty() {
            f.write_str("can enforce every limit on files, network, memory and signals.")
        } else {
            write!(f, "cannot enforce:\n  {}", self.cannot_enforce.join("\n  "))
        }
    }
}
