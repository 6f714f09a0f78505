//! Decides which tenant a refusal of the grant audit is to be held against.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::config::{Config, Problem, Problems, Span};
use crate::model::TenantRole;
use crate::model::names::TenantName;
use crate::sandbox::ResolvedRole;
use crate::sandbox::grant_audit::{Controls, Finding, Flaw, shared_code};

pub(super) type ByTenant = BTreeMap<TenantName, Problems>;

/// The tenants to hold back next. Of two, the one that changed comes first, and the other only
/// once no refusal has a first suspect left.
pub(super) fn blame(
    refusals: &[&Finding],
    old: &Arc<Config>,
    config: &Arc<Config>,
    is_held: impl Fn(&TenantName) -> bool,
) -> ByTenant {
    let new_code = LazyCell::new(|| new_code(old, config));
    let mut by_turn = BTreeMap::<usize, ByTenant>::new();
    for refusal in refusals {
        let Some(tenant_role) = &refusal.tenant_role else { continue };
        let others: Vec<&TenantName> = match &refusal.flaw {
            Flaw::Writes { control, path } => {
                let written = (*control, path.clone());
                new_code.iter().filter(|(_, code)| code.contains(&written)).map(|it| it.0).collect()
            }
            _ => refusal.other_tenant().into_iter().collect(),
        };
        let mut suspects = [vec![&tenant_role.tenant], others];
        if !suspects[1].is_empty() && !has_changed(tenant_role, old, config) {
            suspects.reverse();
        }
        for (turn, tenants) in suspects.into_iter().enumerate() {
            for tenant in tenants.into_iter().filter(|tenant| !is_held(tenant)) {
                let problems = by_turn.entry(turn).or_default().entry(tenant.clone()).or_default();
                problems.0.push(problem(refusal, config, is_held(&tenant_role.tenant)));
            }
        }
    }
    by_turn.into_values().next().unwrap_or_default()
}

/// The spans of a tenant that is held back point into an older text, so they give no line.
fn problem(refusal: &Finding, config: &Config, is_held: bool) -> Problem {
    let problem = refusal.to_problem(config);
    if is_held { config.problem(&Span::default(), problem.message) } else { problem }
}

fn has_changed(tenant_role: &TenantRole, old: &Arc<Config>, config: &Arc<Config>) -> bool {
    let confinement =
        |config| ResolvedRole::of(config, tenant_role).map(|it| it.usual_spec.confinement.clone());
    confinement(old) != confinement(config)
}

/// The shared code that each tenant runs now and did not before.
fn new_code<'a>(old: &Config, config: &'a Config) -> Vec<(&'a TenantName, Controls)> {
    let added =
        |(name, tenant)| (name, &shared_code([tenant]) - &shared_code(old.tenants.get(name)));
    config.tenants.iter().map(added).collect()
}
