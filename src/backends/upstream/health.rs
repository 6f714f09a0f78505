//! How one role's server is doing, for its operator.

use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};

use super::Upstream;
use super::instance::State;

/// The later, the more it says of a server that has several instances.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Condition {
    /// Not running, until a call needs it.
    #[default]
    Idle,
    SignedOut,
    Starting,
    Up,
    Down,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Health {
    pub(crate) state: Condition,
    pub(crate) error: Option<String>,
    /// Processes or sessions that are up.
    pub(crate) instances: usize,
    /// `None` until it has listed them, and where each subject has a list of their own.
    pub(crate) tools: Option<usize>,
    /// How often it has failed to start, or has been lost.
    pub(crate) failures: u64,
}

impl Upstream {
    pub(crate) fn health(&self) -> Health {
        let listing = self.shared_listing().map(|it| it.borrow().clone());
        let tools = listing.as_ref().filter(|it| it.tried && it.error.is_none());
        let failures = self.settings.failures.load(Ordering::Relaxed);
        let mut health =
            Health { tools: tools.map(|it| it.tools.len()), failures, ..Health::default() };
        for instance in self.instances.all() {
            let last_error = || instance.listing.as_ref()?.borrow().error.clone();
            let (state, error) = match instance.state() {
                State::Up(_) => (Condition::Up, None),
                State::SignedOut(_) => (Condition::SignedOut, last_error()),
                State::Down { why, .. } => (Condition::Down, last_error().or(Some(why.summary))),
                // Between its attempts it is still down.
                State::Starting | State::Idle if last_error().is_some() => {
                    (Condition::Down, last_error())
                }
                State::Starting => (Condition::Starting, None),
                State::Idle => (Condition::Idle, None),
            };
            health.instances += usize::from(state == Condition::Up);
            if state > health.state {
                (health.state, health.error) = (state, error.map(|it| self.secrets().mask(&it)));
            }
        }
        health
    }
}
