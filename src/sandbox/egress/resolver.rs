//! Finds a host's real addresses, and keeps them for a moment.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::net::lookup_host;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use crate::model::network::Host;
use crate::sys::sync::lock;

/// Each takes a thread.
const MAX_LOOKUPS: usize = 8;
const KEPT_FOR: Duration = Duration::from_secs(5);
const MAX_KEPT: usize = 256;
const QUICK: Duration = Duration::from_secs(1);

/// One role's. A name with no addresses is one that was not found quickly.
#[derive(Default)]
pub(super) struct KeptAnswers(Mutex<HashMap<String, (Instant, Vec<IpAddr>)>>);

/// One job's.
pub(super) struct Resolver {
    kept: Arc<KeptAnswers>,
    lookups: Semaphore,
}

impl Resolver {
    pub(super) fn new(kept: Arc<KeptAnswers>) -> Self {
        Self { kept, lookups: Semaphore::new(MAX_LOOKUPS) }
    }

    pub(super) async fn resolve(&self, host: &Host) -> io::Result<Vec<IpAddr>> {
        let name = match host {
            _ if host.is_localhost() => return Ok(Host::LOOPBACK.into()),
            Host::Address(address) => return Ok(vec![*address]),
            Host::Name(name) => name,
        };
        let _turn = self.lookups.acquire().await;
        if let Some(addresses) = self.kept.get(name).filter(|it| !it.is_empty()) {
            return Ok(addresses);
        }
        let found = lookup_host((name.as_str(), 0)).await?;
        Ok(self.kept.keep(name.clone(), found.map(|it| it.ip().to_canonical()).collect()))
    }

    /// Behind a proxy there is often no name server to wait for.
    pub(super) async fn resolve_if_quick(&self, host: &Host) -> Vec<IpAddr> {
        let name = host.to_string();
        if let Some(addresses) = self.kept.get(&name) {
            return addresses;
        }
        let found = timeout(QUICK, self.resolve(host)).await.ok().and_then(Result::ok);
        found.unwrap_or_else(|| self.kept.keep(name, Vec::new()))
    }
}

impl KeptAnswers {
    fn get(&self, name: &str) -> Option<Vec<IpAddr>> {
        let kept = lock(&self.0).get(name).cloned();
        kept.filter(|(at, _)| at.elapsed() < KEPT_FOR).map(|(_, addresses)| addresses)
    }

    fn keep(&self, name: String, addresses: Vec<IpAddr>) -> Vec<IpAddr> {
        let mut all = lock(&self.0);
        if all.len() >= MAX_KEPT {
            all.clear();
        }
        all.insert(name, (Instant::now(), addresses.clone()));
        addresses
    }
}
