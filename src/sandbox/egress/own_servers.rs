//! The ports that confined calls have bound. No key goes to one of those unencrypted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use crate::sys::sync::lock;

/// Ports belong to the machine, so this counts the calls of every tenant.
static USERS: Mutex<BTreeMap<u16, usize>> = Mutex::new(BTreeMap::new());

/// One call's. A port counts until the call is over, since a listener can accept and close at once.
#[derive(Default)]
pub(in crate::sandbox) struct OwnPorts(BTreeSet<u16>);

impl OwnPorts {
    pub(in crate::sandbox) fn has(&self, port: u16) -> bool {
        self.0.contains(&port)
    }

    pub(in crate::sandbox) fn add(&mut self, port: u16) {
        if self.0.insert(port) {
            *lock(&USERS).entry(port).or_default() += 1;
        }
    }
}

impl Drop for OwnPorts {
    fn drop(&mut self) {
        for port in &self.0 {
            let mut users = lock(&USERS);
            if let Some(count @ 2..) = users.remove(port) {
                users.insert(*port, count - 1);
            }
        }
    }
}

pub(super) fn is_a_calls(port: u16) -> bool {
    lock(&USERS).contains_key(&port)
}
