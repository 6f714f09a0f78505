//! One try at a new config: from the file, or else from the last good text.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};

use tokio::runtime::Handle;

use super::hold_back::{Accepted, Vetting};
use crate::backends::python::cache::ScanStore;
use crate::catalog::{Catalog, Feeds};
use crate::config::{Config, Draft, Loader, Problems};
use crate::executor::Executor;
use crate::model::names::RoleName;
use crate::model::{Python, TenantRole};
use crate::sandbox::{ResolvedRole, grant_audit};
use crate::sys::input::Input;
use crate::sys::probe::Probe;
use crate::sys::sync::lock;

pub(super) struct Attempts {
    loader: Loader,
    pub(super) executor: Arc<Executor>,
    scan_store: Option<ScanStore>,
    runtime: Handle,
    feeds: Arc<Feeds>,
    /// A role that is removed loses its handle, but its caller is still there when it comes back.
    ever_in_use: Mutex<BTreeSet<TenantRole>>,
    config_writer: Arc<OnceLock<RoleName>>,
}

pub(super) struct Outcome {
    pub(super) inputs: Vec<Input>,
    /// Why the file on disk is not used. Empty if it is.
    pub(super) refused: Problems,
    /// `None` if the last good text does not load any more either.
    pub(super) accepted: Option<Accepted>,
}

impl Attempts {
    pub(super) fn new(loader: Loader, catalog: &Catalog) -> Self {
        Self {
            loader,
            executor: catalog.services.executor.clone(),
            scan_store: catalog.services.scan_store.clone(),
            runtime: Handle::current(),
            feeds: catalog.feeds.clone(),
            ever_in_use: Mutex::default(),
            config_writer: catalog.config_writer.clone(),
        }
    }

    /// Fails with a served role that could have written the config.
    pub(super) fn make(&self, old: &Arc<Config>, probe: &Probe) -> Result<Outcome, RoleName> {
        self.refuse_writer(old, probe)?;
        let mut inputs = Vec::new();
        let draft = self.loader.draft(&mut inputs);
        // One may have come into use, and written, before the file was read.
        self.refuse_writer(old, probe)?;
        let mut refused = match draft.and_then(|draft| self.vet(old, draft, probe)) {
            Ok(accepted) => {
                return Ok(Outcome {
                    inputs,
                    refused: Problems::default(),
                    accepted: Some(accepted),
                });
            }
            Err(refused) => refused,
        };
        // A typo in the file must not keep a rotated secret in use.
        let again =
            self.loader.redraft(old, &mut inputs).and_then(|draft| self.vet(old, draft, probe));
        let accepted = again.map_err(|Problems(more)| refused.0.extend(more)).ok();
        Ok(Outcome { inputs, refused, accepted })
    }

    pub(super) fn remember_roles_in_use(&self) -> BTreeSet<TenantRole> {
        let mut ever_in_use = lock(&self.ever_in_use);
        ever_in_use.extend(lock(&self.feeds).keys().cloned());
        ever_in_use.clone()
    }

    fn refuse_writer(&self, old: &Arc<Config>, probe: &Probe) -> Result<(), RoleName> {
        let ever_in_use = self.remember_roles_in_use();
        // With tenants, a role that could write the config was never served.
        let answers = |it: &&TenantRole| {
            !old.has_tenants
                || old.tenants.get(&it.tenant).is_some_and(|it| it.answers(probe).is_ok())
        };
        let mut in_use =
            ever_in_use.iter().filter(answers).filter_map(|it| ResolvedRole::of(old, it));
        let writer = in_use.find(|it| grant_audit::can_write_config(old, &it.usual_spec));
        let writer = writer.map(|resolved| resolved.tenant_role.role);
        writer.or_else(|| self.config_writer.get().cloned()).map_or(Ok(()), Err)
    }

    fn vet(&self, old: &Arc<Config>, draft: Draft, probe: &Probe) -> Result<Accepted, Problems> {
        let served = (!self.loader.options().remote).then(|| lock(&self.ever_in_use).clone());
        let check_python = &|python: &Python| self.check_python(python);
        let accepted = Vetting { old, served: served.as_ref(), probe, check_python }.vet(draft)?;
        self.scan_store.iter().for_each(|store| store.offer_to(&accepted.config));
        Ok(accepted)
    }

    /// As a task, since the runtime may stop meanwhile, and its timers then panic on other threads.
    fn check_python(&self, python: &Python) -> Result<(), String> {
        let (executor, python) = (self.executor.clone(), python.clone());
        let check = self.runtime.spawn(async move { executor.check(&python).await });
        let checked = self.runtime.block_on(check).map_err(|error| error.to_string())?;
        checked.map_err(|error| error.to_string())
    }
}
