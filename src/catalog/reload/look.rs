//! One look at the config's files. All that it does may block on a disk, so it applies nothing.

use std::sync::Arc;

use super::attempt::{Attempts, Outcome};
use crate::config::Config;
use crate::model::names::RoleName;
use crate::sys::input::Input;
use crate::sys::probe::Probe;
use crate::sys::watcher::Subscription;

#[derive(Clone)]
pub(super) struct Look {
    pub(super) attempts: Arc<Attempts>,
    /// The config in use.
    pub(super) old: Arc<Config>,
    /// The files that the last attempt read, whether or not it succeeded.
    pub(super) inputs: Arc<[Input]>,
    /// Whether to make an attempt though no input has changed.
    pub(super) is_forced: bool,
}

pub(super) struct Seen {
    pub(super) has_changed: bool,
    pub(super) attempt: Option<Result<Outcome, RoleName>>,
    /// Follows the inputs as they are now.
    pub(super) subscription: Subscription,
}

impl Look {
    pub(super) fn take(self, mut subscription: Subscription) -> Seen {
        let probe = &Probe::default();
        let answers = |input: &&Input| probe.check(&input.path).is_ok();
        let has_changed = self.inputs.iter().filter(answers).any(Input::has_changed);
        let attempt = (self.is_forced || has_changed).then(|| self.attempts.make(&self.old, probe));
        let inputs = match &attempt {
            Some(Ok(outcome)) => &outcome.inputs[..],
            _ => &self.inputs,
        };
        subscription.watch(inputs.iter().filter(answers).filter_map(Input::dir));
        Seen { has_changed, attempt, subscription }
    }
}
