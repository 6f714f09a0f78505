//! Checks on what was typed, for which clap lacks the context or the words.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use serde_json::{Map, Value};

use crate::config::Config;
use crate::model::TenantRole;
use crate::model::names::suggest;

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

/// Only flags narrow it: a variable left over in a shell must not make a check pass.
pub(super) fn narrowed(
    config: &Config,
    role: Option<&str>,
    tenant: Option<&str>,
) -> anyhow::Result<Vec<TenantRole>> {
    let mut tenant_roles: Vec<TenantRole> = config.tenant_roles().collect();
    keep(&mut tenant_roles, "tenant", tenant, |tenant_role| tenant_role.tenant.as_str())?;
    keep(&mut tenant_roles, "role", role, |tenant_role| tenant_role.role.as_str())?;
    Ok(tenant_roles)
}

fn keep(
    tenant_roles: &mut Vec<TenantRole>,
    kind: &str,
    wanted: Option<&str>,
    name: fn(&TenantRole) -> &str,
) -> anyhow::Result<()> {
    let Some(wanted) = wanted else { return Ok(()) };
    require_known(kind, wanted, tenant_roles.iter().map(name))?;
    tenant_roles.retain(|tenant_role| name(tenant_role) == wanted);
    Ok(())
}
