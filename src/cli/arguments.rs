//! Checks on what was typed, for which clap lacks the context or the words.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use serde_json::{Map, Value};

use crate::config::Config;
use crate::model::TenantRole;
use crate::model::names::{TenantName, suggest};

pub(super) fn json_object(text: &str) -> anyhow::Result<Map<String, Value>> {
    serde_json::from_str(text)
        .context(r#"the arguments must be a JSON object, such as '{"text": "hello"}'"#)
}

/// `kind` is "role" or "tenant".
pub(super) fn require_known<'a>(
    kind: &str,
    name: &str,
    known: impl Iterator<Item = &'a str>,
) -> anyhow::Result<()> {
    let known: BTreeSet<_> = known.collect();
    ensure!(known.contains(name), "there is no {kind} {name:?}; {}", suggest(name, known));
    Ok(())
}

/// The roles that `--tenant` and `--role` leave.
pub(super) fn narrowed(
    config: &Config,
    tenant: Option<&str>,
    role: Option<&str>,
) -> anyhow::Result<Vec<TenantRole>> {
    let mut left = Vec::from_iter(config.tenant_roles());
    if let Some(tenant) = tenant {
        require_known("tenant", tenant, config.tenants.keys().map(TenantName::as_str))?;
        left.retain(|it| it.tenant.as_str() == tenant);
    }
    if let Some(role) = role {
        require_known("role", role, left.iter().map(|it| it.role.as_str()))?;
        left.retain(|it| it.role.as_str() == role);
    }
    Ok(left)
}
