//! The caller that started this process, from its flags and environment.

use super::{AuthError, Caller, Choice, checked_worktree};
use crate::config::{Config, Tenant};
use crate::model::names::{RoleName, TenantName, suggest};
use crate::model::{TenantRole, call_variables};
use crate::sys::ambient::{path_variable, variable};

#[derive(Debug, thiserror::Error)]
pub(crate) enum RoleError {
    #[error("there is no role {name:?}; {hint}")]
    Unknown { name: String, hint: String },
    #[error(
        "SA_ROLE is {name:?}, which is no role, and there is no `default_role`. Clients may not \
         expand variables, so pass --role with one of: {known}"
    )]
    UnknownInEnvironment { name: String, known: String },
    #[error("no role was chosen; pass --role, or set SA_ROLE or `default_role`, to one of: {0}")]
    NotChosen(String),
    #[error("there is no tenant {name:?}; {hint}")]
    UnknownTenant { name: String, hint: String },
    #[error("the config has several tenants; pass --tenant or set RAPPMCP_TENANT")]
    NoTenant,
}

/// The role that this process was asked to serve.
pub(crate) enum Asked {
    ByFlag(String),
    ByEnvironment(String),
    Nothing,
}

impl Asked {
    pub(crate) fn new(flag: Option<String>) -> Self {
        // An empty variable still asks for a role. Ignoring it could serve every tool.
        let variable = std::env::var_os("SA_ROLE").map(|role| role.to_string_lossy().into_owned());
        flag.map(Self::ByFlag).or(variable.map(Self::ByEnvironment)).unwrap_or(Self::Nothing)
    }

    pub(crate) fn tenant_role(
        &self,
        config: &Config,
        tenant: Option<String>,
    ) -> Result<TenantRole, RoleError> {
        let (tenant, listed) = chosen_tenant(config, tenant)?;
        let default = config.default_role.as_ref().filter(|role| listed.roles.contains_key(*role));
        let role = self.among(&listed.roles.keys().collect::<Vec<_>>(), default)?;
        Ok(TenantRole { tenant: tenant.clone(), role })
    }

    /// With a token, the same flags and variables only choose among its roles.
    pub(crate) fn choice(&self, config: &Config, tenant: Option<String>) -> Choice {
        let role = match self {
            Self::ByFlag(role) => Some(role.clone()),
            Self::ByEnvironment(role) => role.parse::<RoleName>().is_ok().then(|| role.clone()),
            Self::Nothing => None,
        };
        Choice { tenant: named_tenant(config, tenant), role }
    }

    fn among(
        &self,
        roles: &[&RoleName],
        default: Option<&RoleName>,
    ) -> Result<RoleName, RoleError> {
        let names = || roles.iter().map(|role| role.as_str());
        let known = || names().collect::<Vec<_>>().join(", ");
        let (Self::ByFlag(name) | Self::ByEnvironment(name)) = self else {
            return default.cloned().ok_or_else(|| RoleError::NotChosen(known()));
        };
        if let Some(&role) = roles.iter().find(|role| role.as_str() == name) {
            return Ok(role.clone());
        }
        let name = name.clone();
        match (self, default) {
            (Self::ByFlag(_), _) => Err(RoleError::Unknown { hint: suggest(&name, names()), name }),
            (_, None) => Err(RoleError::UnknownInEnvironment { name, known: known() }),
            (_, Some(default)) => {
                tracing::warn!(
                    "SA_ROLE is {name:?}, which is no role, so the default role `{default}` is \
                     served. Clients may not expand variables; pass --role with one of: {}",
                    known()
                );
                Ok(default.clone())
            }
        }
    }
}

/// With no `flag`, that is RAPPMCP_TENANT or the only one.
pub(crate) fn chosen_tenant(
    config: &Config,
    flag: Option<String>,
) -> Result<(&TenantName, &Tenant), RoleError> {
    let Some(name) = named_tenant(config, flag) else {
        let only = config.tenants.first_key_value().filter(|_| config.tenants.len() == 1);
        return only.ok_or(RoleError::NoTenant);
    };
    config.tenants.get_key_value(name.as_str()).ok_or_else(|| RoleError::UnknownTenant {
        hint: suggest(&name, config.tenants.keys().map(TenantName::as_str)),
        name,
    })
}

/// A call's environment always names a tenant, which a gateway inside it need not have.
fn named_tenant(config: &Config, flag: Option<String>) -> Option<String> {
    flag.or_else(|| variable("RAPPMCP_TENANT").filter(|_| config.has_tenants))
}

impl Caller {
    /// Whoever started this process, with no token.
    pub(crate) fn local(config: &Config, tenant_role: TenantRole) -> Result<Self, AuthError> {
        Self::with_whole_role(tenant_role).with_environment(config)
    }

    /// Fills in what the caller lacks from the SA_* variables.
    pub(super) fn with_environment(mut self, config: &Config) -> Result<Self, AuthError> {
        self.task_id = self.task_id.or_else(|| variable(call_variables::TASK));
        self.session_id = self.session_id.or_else(|| variable(call_variables::SESSION));
        // With no tenants, SA_WORKTREE is already the default tenant's.
        if let Some(named) =
            path_variable("SA_WORKTREE").filter(|_| config.has_tenants && self.worktree.is_none())
        {
            self.worktree = Some(checked_worktree(config, &self.tenant_role, &named)?);
        }
        Ok(self)
    }
}
