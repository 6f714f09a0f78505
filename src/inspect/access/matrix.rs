//! Every role's tools and rights, as `access --json` writes them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;
use std::sync::Arc;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::dormant::{dormant, lets_through, needs_orchestrator};
use super::rights::{Rights, portable};
use crate::backends::Action;
use crate::catalog::Snapshot;
use crate::config::{Config, Operate, Role, Sandbox};
use crate::identity::Caller;
use crate::identity::delegation::MAX_DEPTH;
use crate::model::names::{RoleName, TenantName, ToolName};
use crate::policy;
use crate::sandbox::ResolvedRole;

const FORMAT_VERSION: u64 = 1;

pub(crate) type Roles = BTreeMap<RoleName, RoleAccess>;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Matrix {
    version: u64,
    pub(super) sandbox: Sandbox,
    pub(super) locked: bool,
    pub(crate) tenants: BTreeMap<TenantName, Roles>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RoleAccess {
    pub(crate) tools: BTreeMap<ToolName, ToolAccess>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) prompts: BTreeMap<ToolName, ToolAccess>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) resources: Option<ResourceAccess>,
    /// Files that did not load whole, and so may offer more elsewhere.
    pub(super) skipped: BTreeSet<String>,
    pub(super) rights: Rights,
    pub(super) delegates: BTreeSet<RoleName>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) approvers: BTreeSet<RoleName>,
    #[serde(default, skip_serializing_if = "Operate::is_none")]
    pub(crate) operate: Operate,
    /// The other roles that a chain of delegations leads to, each with the tools that it adds:
    /// those that this role lacks, or has only under a guard that the other role lacks.
    pub(crate) reaches: BTreeMap<RoleName, BTreeSet<ToolName>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ToolAccess {
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) approval: bool,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) rules: BTreeSet<String>,
    /// Served only where SA_SERVER_URL is set, which is not for the config to say.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) needs_orchestrator: bool,
}

/// A server need not list its resources, so the config is all that there is to go by.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ResourceAccess {
    pub(crate) patterns: BTreeSet<String>,
    /// Each `deny`, `approve` and rule whose pattern could match a URI.
    pub(crate) guards: BTreeSet<String>,
}

impl Matrix {
    /// `snapshots` has one for each role of `config`.
    pub(crate) fn of(config: &Config, snapshots: &[Arc<Snapshot>]) -> Self {
        let mut tenants = BTreeMap::<_, Roles>::new();
        for snapshot in snapshots {
            if let Some(resolved) = &snapshot.resolved
                && let Some(access) = RoleAccess::of(resolved, snapshot)
            {
                let roles = tenants.entry(resolved.tenant_role.tenant.clone()).or_default();
                roles.insert(resolved.tenant_role.role.clone(), access);
            }
        }
        for roles in tenants.values_mut() {
            let reached: Vec<_> = roles.keys().map(|role| reached_from(role, roles)).collect();
            roles.values_mut().zip(reached).for_each(|(access, reached)| access.reaches = reached);
        }
        Self {
            version: FORMAT_VERSION,
            sandbox: config.sandbox,
            locked: config.lock.is_some(),
            tenants,
        }
    }

    pub(crate) fn parse(text: &str) -> anyhow::Result<Self> {
        let json: Value = serde_json::from_str(text)?;
        let version = json["version"].as_u64().context("it has no `version`")?;
        ensure!(
            version == FORMAT_VERSION,
            "it has format version {version}, and this rappmcp reads version {FORMAT_VERSION}"
        );
        Ok(serde_json::from_str(text)?)
    }

    /// Leaves only this tenant and this role, where they are named, and the roles that it reaches.
    pub(crate) fn narrow(&mut self, tenant: Option<&str>, role: Option<&str>) {
        self.tenants.retain(|name, roles| {
            if let Some(role) = role {
                let reached = roles.get(role).into_iter().flat_map(|it| it.reaches.keys());
                let reached: BTreeSet<_> = reached.cloned().collect();
                roles.retain(|name, _| name.as_str() == role || reached.contains(name));
            }
            !roles.is_empty() && tenant.is_none_or(|tenant| tenant == name.as_str())
        });
    }
}

impl RoleAccess {
    fn of(resolved: &ResolvedRole, snapshot: &Snapshot) -> Option<Self> {
        let ResolvedRole { config, role, .. } = resolved;
        let caller = Caller::with_whole_role(resolved.tenant_role.clone());
        let served = policy::view(&caller, snapshot).map(|tool| {
            (
                tool.name(),
                matches!(tool.action, Action::Workspace(it) if needs_orchestrator(config, it)),
            )
        });
        let dormant = dormant(resolved, snapshot)
            .filter(|&it| lets_through(&caller, role, it).is_ok())
            .map(|it| it.name);
        let tools = served.chain(dormant.map(|name| (name, true)));
        let guarded = |(name, needs_orchestrator): (&str, bool)| {
            let approval = policy::first_match(&role.approve, name).is_some();
            let rules = role.rules_for(name).map(|rule| rule.require.to_string()).collect();
            Some((name.parse().ok()?, ToolAccess { approval, rules, needs_orchestrator }))
        };
        let skipped =
            snapshot.diagnostics.iter().filter(|it| it.cause.may_hide_tools() && it.path.is_file());
        let delegates =
            role.delegates.iter().filter(|&to| resolved.tenant().roles.contains_key(to));
        Some(Self {
            tools: tools.filter_map(guarded).collect(),
            prompts: policy::prompts(&caller, snapshot)
                .filter_map(|it| guarded((it.name(), false)))
                .collect(),
            resources: ResourceAccess::of(role),
            skipped: skipped.map(|it| portable(config, &it.path)).collect(),
            rights: Rights::of(resolved)?,
            delegates: delegates.cloned().collect(),
            approvers: role.approvers.iter().cloned().collect(),
            operate: role.operate,
            reaches: BTreeMap::new(),
        })
    }
}

impl ResourceAccess {
    fn of(role: &Role) -> Option<Self> {
        let denied =
            role.deny.iter().map(|it| (it, format!("the `deny` of {}", it.get_ref().as_str())));
        let approved =
            role.approve.iter().map(|it| (it, format!("approval of {}", it.get_ref().as_str())));
        let ruled = role.rules.iter().map(|it| {
            (&it.tool, format!("the rule `{}` on {}", it.require, it.tool.get_ref().as_str()))
        });
        let guards = denied
            .chain(approved)
            .chain(ruled)
            .filter(|(pattern, _)| pattern.get_ref().may_be_for_uris());
        let patterns = BTreeSet::from_iter(role.resources.iter().cloned());
        (!patterns.is_empty())
            .then(|| Self { patterns, guards: guards.map(|(_, words)| words).collect() })
    }
}

impl ToolAccess {
    pub(crate) fn is_guarded(&self) -> bool {
        self.approval || !self.rules.is_empty()
    }

    fn lacks_a_guard_of(&self, other: &Self) -> bool {
        (other.approval && !self.approval) || !other.rules.is_subset(&self.rules)
    }
}

fn reached_from(start: &RoleName, roles: &Roles) -> BTreeMap<RoleName, BTreeSet<ToolName>> {
    let mut reached = BTreeSet::from([start]);
    for _ in 0..MAX_DEPTH {
        let next: Vec<_> = reached.iter().flat_map(|&role| &roles[role].delegates).collect();
        reached.extend(next);
    }
    reached.remove(start);
    let added_by = |role: &RoleName| {
        let asks_itself = roles[role].approvers.is_empty() && !roles[start].approvers.is_empty();
        let added = roles[role].tools.iter().filter(|&(name, tool)| {
            let own = roles[start].tools.get(name);
            own.is_none_or(|own| tool.lacks_a_guard_of(own) || own.approval && asks_itself)
        });
        added.map(|(name, _)| name.clone()).collect()
    };
    reached.into_iter().map(|role| (role.clone(), added_by(role))).collect()
}
