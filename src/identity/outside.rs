//! Reads the claims of an outside issuer, however that provider shapes them.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::claims::Scope;
use super::validity::{Validity, unusable};
use super::{AuthError, Token};
use crate::config::{Issuer, IssuerTenants};
use crate::model::TenantRole;
use crate::model::names::TenantName;
use crate::sys::digest::sha256;
use crate::sys::json::one_or_many;

/// `claims` are those of `text`, whose signature has been checked.
pub(super) fn token(
    issuer: &Issuer,
    text: &str,
    claims: &Value,
    validity: Validity,
) -> Result<Token, AuthError> {
    if issuer.role_claim.first().is_some_and(|claim| !claims["_claim_names"][claim].is_null()) {
        return Err(AuthError::Forbidden(
            "the subject has too many groups, so the issuer left them out of the token (`_claim_names`); \
             use app roles, or send only the groups that are assigned to the application".to_owned(),
        ));
    }
    // A signature can be rewritten and stay valid, so a token with no id is known by the rest.
    let digest = || sha256(text.rsplit_once('.').map_or(text, |(signed, _)| signed));
    let mut scope = Scope::deserialize(claims).map_err(|_| {
        AuthError::invalid(
            "`tools` must be a list of globs, and `task_id`, `session_id` and `worktree` text",
        )
    })?;
    // Only a tenant's `worktrees` would stop an issuer from naming any folder of this machine.
    scope.worktree.take_if(
        |_| matches!(&issuer.tenants, IssuerTenants::One(only) if *only == TenantName::default()),
    );
    Ok(Token {
        id: claims["jti"].as_str().map_or_else(digest, Into::into),
        issuer: issuer.name.clone(),
        subject: claims["sub"].as_str().ok_or_else(|| unusable("sub"))?.to_owned(),
        validity,
        claims: claims.as_object().map(|all| listed_claims(issuer, all)).unwrap_or_default(),
        tenant_roles: tenant_roles(issuer, claims).into_iter().collect(),
        scope,
        act: None,
    })
}

pub(super) fn listed_claims(issuer: &Issuer, all: &Map<String, Value>) -> Map<String, Value> {
    issuer.claims.iter().filter_map(|name| Some((name.clone(), all.get(name)?.clone()))).collect()
}

fn tenant_roles(issuer: &Issuer, claims: &Value) -> BTreeSet<TenantRole> {
    let allowed: Option<Vec<&TenantName>> = match &issuer.tenants {
        IssuerTenants::One(tenant) => Some(vec![tenant]),
        IssuerTenants::ByClaim { claim, map } => {
            Some(texts(claims, claim).filter_map(|text| map.get(text)).collect())
        }
        IssuerTenants::ByRoleMap => None,
    };
    let roles = |text: &str| match &issuer.role_map {
        Some(map) => map.get(text).cloned().unwrap_or_default(),
        None => Vec::from_iter(text.parse().map(|role| (None, role))),
    };
    let mut tenant_roles = BTreeSet::new();
    for (only_in, role) in texts(claims, &issuer.role_claim).flat_map(roles) {
        let mut tenants = allowed.clone().unwrap_or_else(|| only_in.iter().collect());
        tenants.retain(|&tenant| only_in.as_ref().is_none_or(|only| only == tenant));
        let held = |tenant: &TenantName| TenantRole { tenant: tenant.clone(), role: role.clone() };
        tenant_roles.extend(tenants.into_iter().map(held));
    }
    tenant_roles
}

/// The string, or the strings in the array, at the end of a path of keys.
fn texts<'a>(claims: &'a Value, path: &[String]) -> impl Iterator<Item = &'a str> + use<'a> {
    let value = path.iter().fold(claims, |value, key| &value[key]);
    one_or_many(value).iter().filter_map(Value::as_str)
}
