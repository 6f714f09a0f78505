//! Settles who is calling. Knows nothing of tools.

use std::path::PathBuf;

use crate::ambient::variable;
use crate::config::{Config, Seat};
use crate::names::{RoleName, TenantName, suggest};

#[derive(Debug, Clone)]
pub(crate) struct Caller {
    pub(crate) seat: Seat,
    pub(crate) subject: String,
    pub(crate) task_id: Option<String>,
    pub(crate) session_id: Option<String>,
    /// Replaces the tenant's own.
    pub(crate) worktree: Option<PathBuf>,
}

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

impl Caller {
    /// Whoever started this process.
    pub(crate) fn local(config: &Config, asked: &Asked) -> Result<Self, RoleError> {
        let tenant = TenantName::default();
        let roles: Vec<&RoleName> = config.tenants[&tenant].roles.keys().collect();
        Ok(Self {
            seat: Seat { tenant, role: asked.among(&roles, config.default_role.as_ref())? },
            subject: "local".to_owned(),
            task_id: variable("SA_TASK_ID"),
            session_id: variable("SA_SESSION_ID"),
            worktree: None,
        })
    }
}
