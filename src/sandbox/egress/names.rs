//! Gives each name a made-up address, so that no lookup leaves and a connection shows its name.

use std::collections::VecDeque;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Mutex;

use crate::model::network::Host;
use crate::sys::sync::lock;

/// In 198.18.0.0/15, which is set aside for benchmarks and never routed.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 1, 1);
const ADDRESSES: u32 = 130_000;
/// Past this, the name that was used longest ago must be looked up again.
const MAX_NAMES: usize = 1024;

#[derive(Default)]
pub(in crate::sandbox) struct Names(Mutex<Book>);

#[derive(Default)]
struct Book {
    entries: VecDeque<(Ipv4Addr, Host)>,
    given: u32,
}

impl Names {
    pub(super) fn address_of(&self, name: &Host) -> Ipv4Addr {
        let mut book = lock(&self.0);
        if let Some((address, _)) = book.find(|(_, known)| known == name) {
            return *address;
        }
        let address = Ipv4Addr::from(FIRST_ADDRESS.to_bits() + book.given);
        book.given = (book.given + 1) % ADDRESSES;
        book.entries.retain(|(known, _)| *known != address);
        book.entries.truncate(MAX_NAMES - 1);
        book.entries.push_front((address, name.clone()));
        address
    }

    pub(in crate::sandbox) fn name_at(&self, address: IpAddr) -> Option<Host> {
        lock(&self.0).find(|(known, _)| *known == address).map(|(_, name)| name.clone())
    }
}

impl Book {
    fn find(&mut self, is_it: impl Fn(&(Ipv4Addr, Host)) -> bool) -> Option<&(Ipv4Addr, Host)> {
        let entry = self.entries.remove(self.entries.iter().position(is_it)?)?;
        self.entries.push_front(entry);
        self.entries.front()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_in_use_keeps_its_address_while_others_are_forgotten() {
        let (names, host) = (Names::default(), |number| Host::Name(format!("n{number}")));
        let (used, unused) = (names.address_of(&host(0)), names.address_of(&host(1)));
        for number in 2..2 * MAX_NAMES {
            assert_ne!(names.address_of(&host(number)), used);
            assert_eq!(names.name_at(used.into()), Some(host(0)));
        }
        assert_eq!(names.name_at(unused.into()), None);
    }
}
