//! Where one call went, what stood in its way, and the words for that.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use super::host::{Destination, Host};
use super::host_list::HostList;
use super::host_rule::HostRule;
use crate::sys::sync::lock;

/// Of each kind. Past it, a call is still held to its list, but less is told of it.
const MAX_RECORDED: usize = 64;
/// How many obstacles a note spells out.
const MAX_TOLD: usize = 8;
pub(crate) const NO_UDP: &str = "a host list allows no UDP";

/// Why a connection or a request did not get through.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Obstacle {
    /// A name that was only looked up has no port.
    Unlisted(Host, Option<u16>),
    /// With the reason and the fix.
    Refused(Destination, String),
    /// It was allowed, but the gateway could not connect.
    Failed(Destination, String),
    /// A UDP socket was aimed at a name. Resolvers do that too, to sort its addresses, so this
    /// counts only while no other use is made of the host.
    Datagrams(Destination),
    /// About a socket that has no destination yet, with the reason and the fix.
    Socket(String),
}

/// It stays empty unless the call runs under a host list.
#[derive(Clone, Default)]
pub(crate) struct Traffic(pub(crate) Arc<Mutex<Option<TrafficLog>>>);

pub(crate) struct TrafficLog {
    list: Arc<HostList>,
    /// With the number of connections.
    reached: BTreeMap<Destination, usize>,
    obstacles: BTreeSet<Obstacle>,
}

impl Traffic {
    /// What stood in the call's way. Failures are left out where it coped with them.
    pub(crate) fn note(&self, has_failed: bool) -> Option<String> {
        lock(&self.0).as_ref()?.note(has_failed)
    }

    pub(crate) fn obstacles(&self) -> BTreeSet<Obstacle> {
        lock(&self.0).as_ref().map(|log| log.obstacles.clone()).unwrap_or_default()
    }

    /// What it reached and what was refused, each as `host:port`.
    pub(crate) fn summary(&self) -> Option<(Vec<String>, Vec<String>)> {
        let log = lock(&self.0);
        let TrafficLog { reached, obstacles, .. } = log.as_ref()?;
        let blocked = obstacles.iter().filter_map(|obstacle| match obstacle {
            Obstacle::Unlisted(host, port) => Some(place(host, *port)),
            Obstacle::Refused(to, _) | Obstacle::Datagrams(to) => Some(to.to_string()),
            Obstacle::Failed(..) | Obstacle::Socket(_) => None,
        });
        let blocked = blocked.collect::<BTreeSet<_>>().into_iter().collect();
        Some((reached.keys().map(ToString::to_string).collect(), blocked))
    }
}

impl TrafficLog {
    pub(crate) fn under(list: Arc<HostList>) -> Self {
        Self { list, reached: BTreeMap::new(), obstacles: BTreeSet::new() }
    }

    pub(crate) fn reach(&mut self, destination: &Destination) {
        if destination.host.is_loopback() {
            self.excuse_loopback(destination.port);
        }
        self.excuse_datagrams(&destination.host);
        if self.reached.len() < MAX_RECORDED || self.reached.contains_key(destination) {
            *self.reached.entry(destination.clone()).or_default() += 1;
        }
    }

    /// For a connection that was let in, but came to nothing.
    pub(crate) fn retract(&mut self, destination: &Destination) {
        if let Some(connections) = self.reached.get_mut(destination) {
            *connections -= 1;
        }
        self.reached.retain(|_, connections| *connections > 0);
    }

    /// Programs try a port before their own server is up, and try both of localhost's addresses.
    pub(crate) fn excuse_loopback(&mut self, port: u16) {
        self.obstacles.retain(|obstacle| match obstacle {
            Obstacle::Unlisted(host, tried) => !host.is_loopback() || *tried != Some(port),
            _ => true,
        });
    }

    fn excuse_datagrams(&mut self, host: &Host) {
        self.obstacles.retain(|it| !matches!(it, Obstacle::Datagrams(to) if to.host == *host));
    }

    /// Says whether it is news.
    pub(crate) fn add(&mut self, obstacle: &Obstacle) -> bool {
        let host = match obstacle {
            Obstacle::Unlisted(host, None) => {
                let is_known =
                    |it: &Obstacle| matches!(it, Obstacle::Unlisted(it, _) if it == host);
                if self.obstacles.iter().any(is_known) {
                    return false;
                }
                None
            }
            Obstacle::Unlisted(host, _) | Obstacle::Refused(Destination { host, .. }, _) => {
                Some(host)
            }
            Obstacle::Datagrams(to) if self.reached.keys().any(|it| it.host == to.host) => {
                return false;
            }
            Obstacle::Datagrams(_) | Obstacle::Failed(..) | Obstacle::Socket(_) => None,
        };
        // The lookup that came before it says less.
        if let Some(host) = host {
            self.obstacles.remove(&Obstacle::Unlisted(host.clone(), None));
            self.excuse_datagrams(host);
        }
        self.obstacles.len() < MAX_RECORDED && self.obstacles.insert(obstacle.clone())
    }

    pub(crate) fn note(&self, has_failed: bool) -> Option<String> {
        let (mut unlisted, mut entries, mut lines) = (Vec::new(), Vec::new(), Vec::new());
        for obstacle in &self.obstacles {
            match obstacle {
                Obstacle::Unlisted(host, port) => {
                    unlisted.push(place(host, *port));
                    entries.push(HostRule::for_host(host, *port));
                }
                Obstacle::Refused(to, why) => {
                    lines.push(format!("The role's sandbox refused {to}: {why}."));
                }
                Obstacle::Datagrams(to) => {
                    lines.push(format!("The role's sandbox refused {to}: {NO_UDP}."));
                }
                Obstacle::Failed(to, why) if has_failed => {
                    lines.push(format!("The gateway could not reach {to}: {why}."));
                }
                Obstacle::Failed(..) => {}
                Obstacle::Socket(why) => {
                    lines.push(format!("The role's sandbox refused a socket: {why}."));
                }
            }
        }
        lines.truncate(MAX_TOLD);
        if !unlisted.is_empty() {
            let more = match unlisted.len().saturating_sub(MAX_TOLD) {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            unlisted.truncate(MAX_TOLD);
            entries.truncate(MAX_TOLD);
            entries.dedup();
            let all = self.list.hosts.iter().chain(&entries).map(|rule| format!("\"{rule}\""));
            let (refused, line) = (unlisted.join(", "), all.collect::<Vec<_>>().join(", "));
            let allowing = format!(
                "The line that would allow it, in the role's table, is: network = [{line}]"
            );
            lines.push(format!("The role's sandbox refused {refused}{more}. {allowing}"));
        }
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}

fn place(host: &Host, port: Option<u16>) -> String {
    port.map_or_else(|| host.to_string(), |port| format!("{host}:{port}"))
}
