//! Finds where a role's key is written, which a resolved role no longer knows.

use std::iter;
use std::ops::Range;

use anyhow::Context;
use bytesize::ByteSize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::config::Config;
use crate::model::TenantRole;
use crate::sys::files;

/// Empty when there is no config file.
pub(super) fn text_of(config: &Config) -> anyhow::Result<String> {
    let Some(path) = &config.path else { return Ok(String::new()) };
    files::read_text(path, ByteSize::mib(1))
        .with_context(|| format!("cannot read {} again", path.display()))
}

pub(super) struct Written<'a> {
    document: DeValue<'a>,
}

impl<'a> Written<'a> {
    pub(super) fn parse(text: &'a str) -> anyhow::Result<Self> {
        let document = DeTable::parse(text).context("the config changed while it was checked")?;
        Ok(Self { document: DeValue::Table(document.into_inner()) })
    }

    pub(super) fn top_level(&self, keys: &[&str]) -> Option<&Spanned<DeValue<'a>>> {
        descend(&self.document, keys)
    }

    /// The value that applies to `tenant_role`. `None` for a default, or a stock role's.
    pub(super) fn of_role(
        &self,
        tenant_role: &TenantRole,
        key: &str,
    ) -> Option<&Spanned<DeValue<'a>>> {
        let (tenant, role) = (tenant_role.tenant.as_str(), tenant_role.role.as_str());
        let roles = self.top_level(&["roles"])?.get_ref().as_table()?.len();
        let lineage = iter::successors(self.top_level(&["roles", role]), |heir| {
            let parent = descend(heir.get_ref(), &["extends"])?.get_ref().as_str()?;
            self.top_level(&["roles", parent])
        });
        let overriding = self.top_level(&["tenants", tenant, "override", role]);
        overriding
            .into_iter()
            .chain(lineage.take(roles))
            .find_map(|it| descend(it.get_ref(), &[key]))
    }

    pub(super) fn span(&self, tenant_role: &TenantRole, key: &str) -> Option<Range<usize>> {
        self.of_role(tenant_role, key).map(Spanned::span)
    }

    /// Where the role's table starts.
    pub(super) fn role_span(&self, tenant_role: &TenantRole) -> Option<Range<usize>> {
        self.top_level(&["roles", tenant_role.role.as_str()]).map(Spanned::span)
    }
}

pub(super) fn descend<'v, 'a>(
    value: &'v DeValue<'a>,
    keys: &[&str],
) -> Option<&'v Spanned<DeValue<'a>>> {
    let (first, rest) = keys.split_first()?;
    let inner = value.as_table()?.get(*first)?;
    if rest.is_empty() { Some(inner) } else { descend(inner.get_ref(), rest) }
}
