//! Trades a token for a narrower one, for a role that its own may delegate to.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::claims::{Scope, own_name};
use super::token::{checked_worktree, forbidden};
use super::{Actor, AuthError, Caller, Choice, Claims, Token};
use crate::config::Config;
use crate::model::TenantRole;
use crate::sys::paths::real_path;

pub(crate) const MAX_DEPTH: usize = 4;

pub(crate) struct Request {
    pub(crate) role: String,
    /// Needed only when the parent could delegate the role in several.
    pub(crate) tenant: Option<String>,
    /// What is left out is the parent's.
    pub(crate) scope: Scope,
    pub(crate) lifetime: Duration,
}

/// The claims of the child. `parent` has been verified.
pub(crate) fn delegate(
    config: &Config,
    parent: &Token,
    request: Request,
) -> Result<Claims, AuthError> {
    if parent.ancestors().count() >= MAX_DEPTH {
        return Err(forbidden(format!("a token can be delegated at most {MAX_DEPTH} deep")));
    }
    let (from, to) = tenant_roles(config, parent, &request)?;
    let as_parent =
        Choice { tenant: Some(from.tenant.to_string()), role: Some(from.role.to_string()) };
    let caller = parent.caller(config, &as_parent)?;
    let Scope { tools, task_id, session_id, worktree } = request.scope;
    let worktree = worktree.map(|asked| beneath_parents(config, &caller, &asked)).transpose()?;

    let mut claims = Claims::new(config, &to, caller.subject, request.lifetime);
    claims.exp = claims.exp.min(parent.validity.expires);
    claims.sub_iss = caller.issuer.filter(|issuer| issuer != own_name(config));
    claims.sub_claims = caller.claims;
    claims.scope = Scope {
        tools,
        task_id: task_id.or(caller.task_id),
        session_id: session_id.or(caller.session_id),
        worktree: worktree.or(caller.worktree),
    };
    let (jti, tools, act) = (parent.id.clone(), parent.scope.tools.clone(), parent.act.clone());
    claims.act = Some(Box::new(Actor { role: from.role.clone(), jti, tools, act }));
    Ok(claims)
}

/// The parent's role that may delegate the role, and the child's.
fn tenant_roles<'a>(
    config: &'a Config,
    parent: &'a Token,
    request: &Request,
) -> Result<(&'a TenantRole, TenantRole), AuthError> {
    let choice = Choice { tenant: request.tenant.clone(), role: None };
    let mut candidates = parent
        .granted_roles(config)
        .filter(|tenant_role| choice.allows(tenant_role))
        .filter_map(|from| {
            let (tenant, role) = config.tenant_role(from)?;
            let to = role
                .delegates
                .iter()
                .find(|to| to.as_str() == request.role && tenant.roles.contains_key(*to))?;
            Some((from, TenantRole { tenant: from.tenant.clone(), role: to.clone() }))
        });
    let (from, to) = candidates
        .next()
        .ok_or_else(|| forbidden("that role is not in the `delegates` of the token's role"))?;
    if candidates.any(|(_, other)| other != to) {
        return Err(forbidden(
            "the token could delegate that role in several tenants; add `tenant`",
        ));
    }
    Ok((from, to))
}

fn beneath_parents(config: &Config, parent: &Caller, asked: &Path) -> Result<PathBuf, AuthError> {
    let of_tenant =
        || config.tenants[&parent.tenant_role.tenant].worktree.as_deref().map(real_path);
    let bound = parent.worktree.clone().or_else(of_tenant);
    let bound = bound.ok_or_else(|| {
        forbidden("the token has no worktree to hand on; issue it with --worktree")
    })?;
    let worktree = checked_worktree(config, &parent.tenant_role, &bound.join(asked))
        .ok()
        .filter(|it| it.starts_with(&bound));
    worktree.ok_or_else(|| forbidden("the worktree must be a folder at or beneath the token's own"))
}
