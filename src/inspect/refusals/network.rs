//! Refused hosts and ports, and the `network` that would allow them.

use std::collections::BTreeSet;

use super::{Part, Refused, line};
use crate::gateway::Ran;
use crate::model::Network;
use crate::model::network::{HostRule, NO_UDP, OWN_SERVERS, Obstacle};
use crate::sandbox::advice::toolchains::Lack;

pub(super) fn part(ran: &Ran, lacks: &[Lack]) -> Part {
    let (mut part, mut hosts) = (Part::default(), BTreeSet::new());
    let mut refuse = |verb, what, remark| part.refused.push(Refused { remark, verb, what });
    for obstacle in ran.traffic.obstacles() {
        match obstacle {
            Obstacle::Unlisted(host, port) => {
                let name = host.to_string();
                let is_spared = lacks.iter().any(|lack| lack.hosts.contains(&&*name));
                hosts.extend((!is_spared).then(|| HostRule::for_host(&host, port).to_string()));
                let remark = is_spared.then(|| "you have its downloads already".to_owned());
                match port {
                    Some(port) => refuse("connect", format!("{name}:{port}"), remark),
                    None => refuse("look up", name, remark),
                }
            }
            Obstacle::Refused(to, why) => refuse("connect", to.to_string(), Some(why)),
            Obstacle::Datagrams(to) => refuse("send to", to.to_string(), Some(NO_UDP.to_owned())),
            Obstacle::Socket(why) => refuse("open", "a socket".to_owned(), Some(why)),
            Obstacle::Failed(..) => {}
        }
    }
    let (connections, listens) = (&ran.observed.connections, ran.observed.wanted_to_listen);
    connections.iter().for_each(|to| refuse("connect", to.to_string(), None));
    listens.then(|| refuse("listen", "on a port".to_owned(), None));

    if listens && ran.spec.confinement.network == Network::Closed {
        hosts.insert(OWN_SERVERS.into());
    }
    part.lines.extend(match &ran.spec.confinement.network {
        Network::Ports(known) if listens || !connections.is_empty() => {
            let new = connections.iter().map(|to| to.port());
            let ports: BTreeSet<_> = known.iter().copied().chain(new).collect();
            // Only a list of hosts lets a call run a server.
            let as_hosts = ports.iter().map(|port| format!("*:{port}")).chain([OWN_SERVERS.into()]);
            Some(match listens {
                true => line("network", Vec::from_iter(as_hosts)),
                false => line("network", Vec::from_iter(ports.into_iter().map(i64::from))),
            })
        }
        network if !hosts.is_empty() => {
            let known = network.host_list().into_iter().flat_map(|list| &list.hosts);
            Some(line("network", Vec::from_iter(known.map(ToString::to_string).chain(hosts))))
        }
        _ => None,
    });
    part
}
