//! The processes or sessions of one role's server: the usual one, and those of worktrees and subjects.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use super::dial::Address;
use super::error::{ConnectionError, Kind};
use super::instance::Instance;
use super::listing::Listing;
use super::settings::Settings;
use crate::model::Subject;
use crate::sandbox::ProcessSpec;
use crate::sys::sync::lock;

/// Both beside the usual one.
const MAX_PROCESSES: usize = 64;
const MAX_SESSIONS: usize = 1024;

type Key = (Arc<ProcessSpec>, Subject);

pub(super) struct Instances {
    settings: Arc<Settings>,
    pub(super) usual_spec: Arc<ProcessSpec>,
    /// Lists what the server offers. A personal server has none, and each subject's own lists that.
    pub(super) usual: Option<Arc<Instance>>,
    others: Mutex<HashMap<Key, Arc<Instance>>>,
    retired: CancellationToken,
}

impl Instances {
    pub(super) fn start(
        settings: Arc<Settings>,
        usual_spec: Arc<ProcessSpec>,
        known: Listing,
        retired: CancellationToken,
    ) -> Self {
        let usual = (!settings.server.is_personal()).then(|| {
            Instance::start(
                Address::new(settings.clone(), usual_spec.clone(), Subject::local()),
                Some(known),
                &retired,
            )
        });
        Self { settings, usual_spec, usual, others: Mutex::default(), retired }
    }

    pub(super) fn all(&self) -> Vec<Arc<Instance>> {
        self.usual.iter().chain(lock(&self.others).values()).cloned().collect()
    }

    pub(super) fn get(
        &self,
        spec: &Arc<ProcessSpec>,
        subject: &Subject,
    ) -> Result<Arc<Instance>, ConnectionError> {
        if let Some(usual) = &self.usual
            && *spec == self.usual_spec
            && *subject == usual.address.subject
        {
            return Ok(usual.clone());
        }
        let (mut others, key) = (lock(&self.others), (spec.clone(), subject.clone()));
        if let Some(instance) = others.get(&key) {
            return Ok(instance.clone());
        }
        let most =
            if self.settings.server.command().is_some() { MAX_PROCESSES } else { MAX_SESSIONS };
        if others.len() >= most {
            let unused = others.iter().filter_map(|(key, it)| Some((it.unused_since()?, key)));
            let oldest = unused.min_by_key(|(since, _)| *since).map(|(_, key)| key.clone());
            others.remove(&oldest.ok_or_else(|| {
                Kind::NotSent.saying(format!(
                    "is busy in {most} worktrees or subjects' states, the limit; try again"
                ))
            })?);
        }
        let address = Address::new(self.settings.clone(), spec.clone(), subject.clone());
        let instance =
            Instance::start(address, self.usual.is_none().then(Listing::default), &self.retired);
        others.insert(key, instance.clone());
        Ok(instance)
    }
}
