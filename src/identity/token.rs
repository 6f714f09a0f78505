//! A token whose signature holds, and the caller that it makes under today's config.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::claims::Scope;
use super::validity::Validity;
use super::{Actor, AuthError, Caller};
use crate::config::Config;
use crate::model::TenantRole;
use crate::sys::ambient;
use crate::sys::lane::Lane;
use crate::sys::paths::real_path;

#[derive(Debug)]
pub(crate) struct Token {
    /// Its `jti`, or else a digest.
    pub(crate) id: String,
    pub(crate) issuer: String,
    pub(crate) subject: String,
    pub(crate) validity: Validity,
    /// Those that its issuer's `claims` lists.
    pub(crate) claims: Map<String, Value>,
    /// As it claims them. The config may know none of them.
    pub(crate) tenant_roles: Vec<TenantRole>,
    pub(crate) scope: Scope,
    pub(super) act: Option<Box<Actor>>,
}

/// Picks among a token's roles. It can never add one.
#[derive(Debug, Clone, Default)]
pub(crate) struct Choice {
    pub(crate) tenant: Option<String>,
    pub(crate) role: Option<String>,
}

impl Choice {
    /// As it follows `/mcp` in a URL.
    pub(crate) fn path(&self) -> String {
        self.tenant.iter().chain(&self.role).flat_map(|step| ["/", step]).collect()
    }

    pub(crate) fn allows(&self, tenant_role: &TenantRole) -> bool {
        self.tenant.as_ref().is_none_or(|tenant| tenant == tenant_role.tenant.as_str())
            && self.role.as_ref().is_none_or(|role| role == tenant_role.role.as_str())
    }
}

impl Token {
    /// The nearest comes first.
    pub(crate) fn ancestors(&self) -> impl Iterator<Item = &Actor> {
        std::iter::successors(self.act.as_deref(), |actor| actor.act.as_deref())
    }

    /// The roles that it claims and the config has. Says nothing of which others exist.
    pub(crate) fn granted_roles<'a>(
        &'a self,
        config: &'a Config,
    ) -> impl Iterator<Item = &'a TenantRole> {
        self.tenant_roles.iter().filter(|tenant_role| config.tenant_role(tenant_role).is_some())
    }

    /// Where to resolve the worktrees that it names.
    pub(crate) fn lane(&self, config: &Config, choice: &Choice) -> Lane {
        let chosen = self.granted_roles(config).find(|it| choice.allows(it));
        Lane::of(chosen.map_or("", |it| it.tenant.as_str()))
    }

    /// Blocks, if it names a worktree.
    pub(crate) fn caller(&self, config: &Config, choice: &Choice) -> Result<Caller, AuthError> {
        let tenant_roles: Vec<&TenantRole> =
            self.granted_roles(config).filter(|tenant_role| choice.allows(tenant_role)).collect();
        let tenant_role = match tenant_roles[..] {
            [tenant_role] => tenant_role,
            [] if self.granted_roles(config).next().is_none() => {
                return Err(forbidden(
                    "the token grants no role of this gateway; check its role and tenant claims",
                ));
            }
            [] => {
                return Err(forbidden(
                    "the token does not grant the role or tenant that was asked for",
                ));
            }
            _ => return Err(AuthError::Ambiguous(tenant_roles.into_iter().cloned().collect())),
        };
        self.check_delegation(config, tenant_role)?;
        let Scope { tools, task_id, session_id, worktree } = self.scope.clone();
        Ok(Caller {
            tenant_role: tenant_role.clone(),
            issuer: Some(self.issuer.clone()),
            subject: self.subject.clone(),
            claims: self.claims.clone(),
            tool_limits: self
                .ancestors()
                .filter_map(|actor| actor.tools.clone())
                .chain(tools)
                .collect(),
            task_id,
            session_id,
            worktree: worktree
                .map(|claimed| self.worktree(config, tenant_role, &claimed))
                .transpose()?,
            delegated_by: self.ancestors().cloned().collect(),
        })
    }

    /// Taking a role out of `delegates` ends the tokens that were delegated through it.
    pub(super) fn check_delegation(
        &self,
        config: &Config,
        tenant_role: &TenantRole,
    ) -> Result<(), AuthError> {
        let mut child = &tenant_role.role;
        for parent in self.ancestors() {
            let role = config.tenants[&tenant_role.tenant].roles.get(&parent.role);
            if !role.is_some_and(|role| role.delegates.contains(child)) {
                return Err(forbidden(format!(
                    "the role {} may no longer delegate to {child}",
                    parent.role
                )));
            }
            child = &parent.role;
        }
        Ok(())
    }

    fn worktree(
        &self,
        config: &Config,
        tenant_role: &TenantRole,
        claimed: &Path,
    ) -> Result<PathBuf, AuthError> {
        let worktree = checked_worktree(config, tenant_role, claimed)?;
        // It was resolved when it was delegated. A link planted since could leave its parent's.
        if self.act.is_some() && worktree != claimed {
            return Err(forbidden("the token's worktree has become a link to another folder"));
        }
        Ok(worktree)
    }
}

/// Resolves `claimed`, which must be a folder that the role may work in.
pub(crate) fn checked_worktree(
    config: &Config,
    tenant_role: &TenantRole,
    claimed: &Path,
) -> Result<PathBuf, AuthError> {
    let bound = config.tenants[&tenant_role.tenant]
        .worktree
        .as_deref()
        .filter(|_| config.has_tenants)
        .map(real_path);
    let path = bound.as_deref().map_or_else(|| claimed.to_owned(), |bound| bound.join(claimed));
    let found =
        dunce::canonicalize(&path).ok().filter(|found| path.is_absolute() && found.is_dir());
    if config.has_tenants {
        // One message for both, so that a tenant cannot learn which other folders exist.
        let found = found.filter(|found| bound.is_some_and(|bound| found.starts_with(bound)));
        return found.ok_or_else(|| {
            forbidden("the worktree must be a folder beneath the tenant's `worktrees`")
        });
    }
    let found =
        found.ok_or_else(|| forbidden("the worktree must be the absolute path of a folder"))?;
    let auth = &config.auth;
    let guarded = auth
        .key_files
        .iter()
        .chain(&auth.public_key_files)
        .cloned()
        .chain([config.revocations_dir()])
        .chain(config.has_approvers().then(ambient::mailboxes_dir));
    if guarded.into_iter().any(|secret| real_path(&secret).starts_with(&found)) {
        return Err(forbidden(
            "the worktree holds one of the gateway's keys, or its `data_dir`; move that elsewhere",
        ));
    }
    Ok(found)
}

pub(super) fn forbidden(why: impl Into<String>) -> AuthError {
    AuthError::Forbidden(why.into())
}
