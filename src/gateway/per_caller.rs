//! What waits for a caller's answer. Each entry is taken once.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::Mutex;

use crate::sys::sync::lock;

/// Past this, a caller's oldest lapses.
pub(super) const MAX_OPEN_PER_CALLER: usize = 256;

pub(super) struct PerCaller<Who, Entry>(Mutex<HashMap<Who, VecDeque<Entry>>>);

impl<Who, Entry> Default for PerCaller<Who, Entry> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Who: Eq + Hash, Entry> PerCaller<Who, Entry> {
    pub(super) fn keep(&self, who: Who, entry: Entry) {
        let mut all = lock(&self.0);
        let own = all.entry(who).or_default();
        own.drain(..own.len().saturating_sub(MAX_OPEN_PER_CALLER - 1));
        own.push_back(entry);
    }

    pub(super) fn take(&self, who: &Who, is_it: impl Fn(&Entry) -> bool) -> Option<Entry> {
        let mut all = lock(&self.0);
        let own = all.get_mut(who)?;
        let entry = own.remove(own.iter().position(is_it)?);
        if own.is_empty() {
            all.remove(who);
        }
        entry
    }

    pub(super) fn retain(&self, stays: impl Fn(&Entry) -> bool) {
        lock(&self.0).retain(|_, own| {
            own.retain(&stays);
            !own.is_empty()
        });
    }
}
