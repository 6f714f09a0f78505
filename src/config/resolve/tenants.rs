//! Resolves the roles once for each tenant.

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::sync::Arc;

use toml::Spanned;

use super::{Resolver, inherit};
use crate::config::file::{ConfigFile, RoleTable, TenantTable};
use crate::config::paths::Expander;
use crate::config::{Quota, Span, Tenant, stock};
use crate::model::Variables;
use crate::model::names::{RoleName, TenantName, suggest};
use crate::sys::ambient;

impl<'a> Resolver<'a, '_> {
    /// The one tenant of a config that lists none. Its environment is the gateway's.
    pub(super) fn default_tenant(&mut self, file: &ConfigFile, is_stock: bool) -> Tenant {
        let mut tenant = Tenant {
            server_url: ambient::variable("SA_SERVER_URL"),
            auth_token: ambient::variable("SA_AUTH_TOKEN").map(Into::into),
            ..Tenant::default()
        };
        if is_stock && file.roles.is_empty() {
            tenant.roles.insert(RoleName::default(), Arc::new(self.drop_in_role()));
            return tenant;
        }
        self.resolve_servers(file);
        self.resolve_programs(file);
        for (name, written) in &file.roles {
            let table = inherit::merged(name, &file.roles, self.version, self.report);
            let mut role = self.role(name, written.span(), table);
            if is_stock && self.options.path.is_some() {
                stock::deny_other_roles_tools(&mut role);
            }
            tenant.roles.insert(name.clone(), Arc::new(role));
        }
        tenant.webhook = self.webhook(file);
        tenant.fingerprint = self.fingerprint.finish();
        if !self.options.remote {
            let mut warnings = Vec::new();
            tenant.worktree = ambient::worktree(self.worktree, &self.data_dir, &mut warnings);
            self.warnings.extend(warnings.into_iter().map(|it| Spanned::new(Span::default(), it)));
        }
        if let Some(missing) = tenant.worktree.as_ref().filter(|worktree| !worktree.is_dir()) {
            let message = format!(
                "SA_WORKTREE is {}, which is not a folder; correct it or unset it",
                missing.display()
            );
            self.report.add(None, message);
        }
        tenant
    }

    pub(super) fn listed_tenants(&mut self, file: &'a ConfigFile) -> BTreeMap<TenantName, Tenant> {
        let merge = |name: &RoleName| {
            (name.clone(), inherit::merged(name, &file.roles, self.version, self.report))
        };
        let merged = file.roles.keys().map(merge).collect();
        let shared = self.fingerprint.clone();
        let resolve = |(name, table): (&'a TenantName, _)| {
            self.paths.tenant = name;
            self.report.tenant = Some(name.clone());
            self.fingerprint = shared.clone();
            (name.clone(), self.listed_tenant(file, table, &merged))
        };
        file.tenants.iter().map(resolve).collect()
    }

    fn listed_tenant(
        &mut self,
        file: &ConfigFile,
        table: &TenantTable,
        merged: &BTreeMap<RoleName, RoleTable>,
    ) -> Tenant {
        let mut variables = Variables::default();
        let mut tenant = Tenant {
            env_file: table
                .env_file
                .as_ref()
                .and_then(|file| self.read_env_file(file, &mut variables)),
            auth_token: variables
                .get("SA_AUTH_TOKEN")
                .and_then(|it| it.to_str())
                .filter(|it| !it.is_empty())
                .map(Into::into),
            server_url: table.server_url.clone().map(|url| url.1),
            quota: Quota::new(table.concurrency, table.rate),
            ..Tenant::default()
        };
        self.passable = variables;
        // A mistake in a server's or a program's table is the same for every tenant, and so the file's.
        let name = self.report.tenant.take();
        self.resolve_servers(file);
        self.resolve_programs(file);
        self.report.tenant = name;
        if let Some(text) = &table.worktrees {
            tenant.worktree_span = text.span();
            tenant.worktree = self.expand(text, Expander::fixed);
            if let Some(missing) = tenant.worktree.as_ref().filter(|dir| !dir.is_dir()) {
                self.report.add(
                    text.span(),
                    format!("`worktrees`: {} is not a folder; create it", missing.display()),
                );
            }
        }
        for name in &table.roles {
            let Some(base) = merged.get(name.get_ref()) else {
                let hint = suggest(name.get_ref().as_str(), merged.keys().map(RoleName::as_str));
                self.report.add(name.span(), format!("`roles`: there is no role `{name}`; {hint}"));
                continue;
            };
            let role = table
                .overrides
                .get(name)
                .map_or_else(|| base.clone(), |changes| changes.clone().overriding(base));
            let role = self.role(name.get_ref(), file.roles[name.get_ref()].span(), role);
            tenant.roles.insert(name.get_ref().clone(), Arc::new(role));
        }
        tenant.webhook = self.webhook(file);
        tenant.fingerprint = self.fingerprint.finish();
        for (name, changes) in &table.overrides {
            if !table.roles.contains(name) {
                self.report.add(
                    name.span(),
                    format!("`override.{name}`: this tenant lacks that role; add it to `roles`"),
                );
            }
            if let Some(extends) = &changes.extends {
                self.report.add(
                    extends.span(),
                    "an override cannot have `extends`; define a role instead",
                );
            }
        }
        tenant
    }
}
