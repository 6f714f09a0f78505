//! What a program's resolver knows without asking a name server.

use std::net::IpAddr;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytesize::ByteSize;

use crate::model::network::Host;
use crate::sys::files;
use crate::sys::lane::blocking;
use crate::sys::sync::lock;

const KEPT_FOR: Duration = Duration::from_secs(5);
const MAX_FILE: ByteSize = ByteSize::mib(1);

pub(in crate::sandbox) struct SystemNames {
    hosts: Vec<(IpAddr, Host)>,
    /// The domains that a resolver may add to a name.
    pub(super) search: Vec<String>,
    pub(super) this_machine: Option<Host>,
    read_at: Instant,
}

#[derive(Default)]
pub(in crate::sandbox) struct SystemNamesCache(Mutex<Option<Arc<SystemNames>>>);

impl SystemNamesCache {
    /// May block.
    pub(in crate::sandbox) fn get(&self) -> Arc<SystemNames> {
        self.fresh().unwrap_or_else(|| {
            let names = Arc::new(SystemNames::read());
            lock(&self.0).insert(names).clone()
        })
    }

    pub(super) async fn load(self: Arc<Self>) -> Arc<SystemNames> {
        match self.fresh() {
            Some(names) => names,
            None => blocking(move || self.get()).await,
        }
    }

    fn fresh(&self) -> Option<Arc<SystemNames>> {
        lock(&self.0).clone().filter(|names| names.read_at.elapsed() < KEPT_FOR)
    }
}

impl SystemNames {
    fn read() -> Self {
        let read = |path: &str| {
            let bytes = files::read_at_most(Path::new(path), MAX_FILE).unwrap_or_default();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let (mut hosts, mut search) = (Vec::new(), Vec::new());
        for (first, names) in entries(&read("/etc/hosts")) {
            let Ok(address) = first.parse::<IpAddr>() else { continue };
            hosts.extend(names.filter_map(Host::parse).map(|name| (address.to_canonical(), name)));
        }
        for (key, domains) in entries(&read("/etc/resolv.conf")) {
            if matches!(key, "search" | "domain") {
                search = domains.filter_map(Host::parse).map(|it| it.to_string()).collect();
            }
        }
        let this_machine = Host::parse(read("/proc/sys/kernel/hostname").trim());
        Self { hosts, search, this_machine, read_at: Instant::now() }
    }

    /// The names by which a program may have come to `address`.
    pub(in crate::sandbox) fn of(&self, address: IpAddr) -> impl Iterator<Item = &Host> {
        self.hosts.iter().filter(move |(it, _)| *it == address).map(|(_, name)| name)
    }
}

/// Each line's first word, and the rest.
fn entries(text: &str) -> impl Iterator<Item = (&str, impl Iterator<Item = &str>)> {
    text.lines().filter_map(|line| {
        let mut words = line.split('#').next()?.split_whitespace();
        Some((words.next()?, words))
    })
}
