//! Someone who watches or steers the gateway, and in which tenants.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::token::forbidden;
use super::{AuthError, Caller, Token, own_name};
use crate::config::{Config, Operate};
use crate::model::Subject;
use crate::model::names::{RoleName, TenantName};

/// Gateways pass it to each other as JSON.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Operator {
    pub(crate) issuer: Option<String>,
    pub(crate) subject: String,
    /// `None` for the person at this machine, who may do everything in every tenant.
    tenants: Option<BTreeMap<TenantName, Standing>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Standing {
    /// Those that operate or approve.
    roles: Vec<RoleName>,
    operate: Operate,
}

impl Operator {
    pub(crate) fn local() -> Self {
        Self { issuer: None, subject: Subject::local().name, tenants: None }
    }

    /// `token` has been verified. All of its roles count at once.
    pub(crate) fn of(token: &Token, config: &Config) -> Result<Self, AuthError> {
        if token.scope.tools.is_some() || token.ancestors().any(|actor| actor.tools.is_some()) {
            return Err(forbidden("the token allows only some tools; use one for the whole role"));
        }
        let mut tenants = BTreeMap::<_, Standing>::new();
        for held in &token.tenant_roles {
            if let Some((tenant, role)) = config.tenant_role(held)
                && (!role.operate.is_none() || tenant.is_approver(&held.role))
            {
                token.check_delegation(config, held)?;
                let standing = tenants.entry(held.tenant.clone()).or_default();
                standing.roles.push(held.role.clone());
                standing.operate = standing.operate.max(role.operate);
            }
        }
        if tenants.is_empty() {
            return Err(forbidden("no role of the token has `operate`, or is among `approvers`"));
        }
        let (issuer, subject) = (Some(token.issuer.clone()), token.subject.clone());
        Ok(Self { issuer, subject, tenants: Some(tenants) })
    }

    /// The same person, with only this one of their tenants.
    pub(crate) fn within(&self, tenant: &TenantName) -> Option<Self> {
        let standing = self.tenants.as_ref()?.get(tenant)?.clone();
        Some(Self { tenants: Some([(tenant.clone(), standing)].into()), ..self.clone() })
    }

    pub(crate) fn is_local(&self) -> bool {
        self.tenants.is_none()
    }

    /// Those of `config` in which they may do anything at all.
    pub(crate) fn tenants<'a>(&self, config: &'a Config) -> impl Iterator<Item = &'a TenantName> {
        let is_theirs = |name: &&_| self.tenants.as_ref().is_none_or(|it| it.contains_key(*name));
        config.tenants.keys().filter(is_theirs)
    }

    pub(crate) fn level_in(&self, tenant: &str) -> Operate {
        let Some(tenants) = &self.tenants else { return Operate::Control };
        tenants.get(tenant).map_or(Operate::None, |standing| standing.operate)
    }

    pub(crate) fn sees(&self, tenant: &str) -> bool {
        self.level_in(tenant) >= Operate::View
    }

    pub(crate) fn roles_in(&self, tenant: &str) -> &[RoleName] {
        self.tenants.as_ref().and_then(|it| it.get(tenant)).map_or(&[], |it| &it.roles)
    }

    pub(crate) fn is_among(&self, approvers: &[RoleName], tenant: &str) -> bool {
        self.is_local() || self.roles_in(tenant).iter().any(|role| approvers.contains(role))
    }

    /// Whether they made the call, or delegated it: a child keeps its parent's subject. The
    /// gateway's own token may be for someone whom an issuer knows by the same name.
    pub(crate) fn is_behind(&self, caller: &Caller, config: &Config) -> bool {
        let Some(issuers) = self.issuer.as_deref().zip(caller.issuer.as_deref()) else {
            return false;
        };
        let may_be_one =
            issuers.0 == issuers.1 || <[&str; 2]>::from(issuers).contains(&own_name(config));
        may_be_one && self.subject == caller.subject
    }
}
