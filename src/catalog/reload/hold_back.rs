//! Makes a draft fit to serve, by leaving each broken tenant as it was.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::blame::{ByTenant, blame};
use crate::config::{Config, Draft, Problems};
use crate::model::names::TenantName;
use crate::model::{Python, TenantRole};
use crate::sandbox::grant_audit::{Finding, Findings, examine, examine_fully};
use crate::sys::probe::Probe;

pub(super) type HeldBack = BTreeMap<TenantName, Hold>;

pub(super) struct Hold {
    pub(super) problems: Problems,
    /// Whether it has a last good version, which a new tenant has not.
    pub(super) is_served: bool,
}

pub(super) struct Accepted {
    pub(super) config: Arc<Config>,
    pub(super) held_back: HeldBack,
    pub(super) findings: Findings,
}

pub(super) struct Vetting<'a> {
    /// The config in use.
    pub(super) old: &'a Arc<Config>,
    /// `None` when every role is.
    pub(super) served: Option<&'a BTreeSet<TenantRole>>,
    pub(super) probe: &'a Probe,
    pub(super) check_python: &'a dyn Fn(&Python) -> Result<(), String>,
}

impl Vetting<'_> {
    /// Each round holds back another tenant or is the last, so what is accepted has just been audited.
    pub(super) fn vet(
        &self,
        Draft { config, broken_tenants }: Draft,
    ) -> Result<Accepted, Problems> {
        let (mut config, mut held_back) = (config, HeldBack::new());
        // Broken tenants are in the first audit too, so that nobody is granted their new paths.
        let mut unfit = broken_tenants;
        add_missing(&mut unfit, self.remove_silent(&mut config));
        let mut config = Arc::new(config);
        let mut pythons = self.old.pythons().map(|python| (python.clone(), Ok(()))).collect();
        loop {
            let findings = examine(&config, self.served_in(&config));
            let refusals: Vec<_> = findings.refusals().collect();
            let is_held = |tenant: &TenantName| held_back.contains_key(tenant);
            add_missing(&mut unfit, blame(&refusals, self.old, &config, is_held));
            if unfit.is_empty() && !refusals.is_empty() {
                unfit = self.beyond_standing(&config, is_held)?;
            }
            // Only now, since the audit is what makes an interpreter safe to start.
            if unfit.is_empty() {
                unfit = self.without_interpreter(&config, &mut pythons);
            }
            if unfit.is_empty() {
                return Ok(Accepted { config, held_back, findings });
            }
            if !config.has_tenants {
                return Err(unfit.into_values().flat_map(|problems| problems.0).collect());
            }
            drop(findings);
            let merged = Arc::get_mut(&mut config).expect("only the findings shared it");
            for (name, problems) in std::mem::take(&mut unfit) {
                let is_served = self.restore(merged, &name);
                held_back.insert(name, Hold { problems, is_served });
            }
        }
    }

    /// Takes out the tenants whose paths hang, since no audit could vouch for them.
    fn remove_silent(&self, config: &mut Config) -> ByTenant {
        let mut silent = ByTenant::new();
        config.tenants.retain(|name, tenant| {
            let Err(why) = tenant.answers(self.probe) else { return true };
            silent.insert(name.clone(), Problems::one(why));
            false
        });
        silent
    }

    fn served_in(&self, config: &Config) -> Vec<TenantRole> {
        self.served
            .map_or_else(|| config.tenant_roles().collect(), |it| it.iter().cloned().collect())
    }

    /// Puts back the last good version of a tenant, and says whether there is one.
    fn restore(&self, config: &mut Config, name: &TenantName) -> bool {
        // The one tenant of a config that lists none has the gateway's own environment.
        let last_good = self
            .old
            .tenants
            .get(name)
            .filter(|it| self.old.has_tenants && it.answers(self.probe).is_ok());
        let Some((listed, last_good)) = config.tenants.remove(name).zip(last_good) else {
            return false;
        };
        let mut kept = last_good.clone();
        kept.roles.retain(|role, _| listed.roles.contains_key(role));
        config.tenants.insert(name.clone(), kept);
        true
    }

    /// For refusals that holding back has not cleared. Those that the config in use has too block
    /// nobody else, but they may hide others, which are blamed on a tenant or refuse the reload.
    fn beyond_standing(
        &self,
        config: &Arc<Config>,
        is_held: impl Fn(&TenantName) -> bool,
    ) -> Result<ByTenant, Problems> {
        let [before, after] = [self.old, config].map(|it| examine_fully(it, self.served_in(it)));
        let standing: HashSet<_> =
            before.refusals().map(|it| (&it.tenant_role, &it.flaw)).collect();
        let is_new = |it: &&Finding| !standing.contains(&(&it.tenant_role, &it.flaw));
        let new: Vec<_> = after.refusals().filter(is_new).collect();
        let blamed = blame(&new, self.old, config, is_held);
        if blamed.is_empty() && !new.is_empty() {
            return Err(new.into_iter().map(|refusal| refusal.to_problem(config)).collect());
        }
        Ok(blamed)
    }

    fn without_interpreter(
        &self,
        config: &Config,
        checked: &mut HashMap<Python, Result<(), String>>,
    ) -> ByTenant {
        let mut unfit = ByTenant::new();
        for (name, tenant) in &config.tenants {
            for role in tenant.roles.values() {
                for python in role.folders.iter().map(|folder| &folder.python) {
                    let check = || (self.check_python)(python);
                    if let Err(why) = checked.entry(python.clone()).or_insert_with(check) {
                        let problem = config.problem(&role.spans.of_python(python), why);
                        unfit.entry(name.clone()).or_default().0.push(problem);
                    }
                }
            }
        }
        unfit
    }
}

/// A tenant that did not resolve is only partly there, so what the audit says of it is left out.
fn add_missing(unfit: &mut ByTenant, more: ByTenant) {
    for (name, problems) in more {
        unfit.entry(name).or_insert(problems);
    }
}
