//! Checks a [`ConfigFile`] and makes a [`Config`] of it.

mod environment;
mod inherit;
mod role;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml::Spanned;

use super::file::{ConfigFile, VERSION};
use super::paths::Expander;
use super::problem::Report;
use super::{Config, Options, Tenant, stock};
use crate::ambient;
use crate::executor::{cores, os};
use crate::files::Input;
use crate::names::{RoleName, TenantName, suggest};

/// Most calls wait on something other than the processor.
const CALLS_PER_CORE: usize = 8;

/// What the roles of one config share while they are resolved.
struct Resolver<'a, 'text> {
    options: &'a Options,
    report: &'a mut Report<'text>,
    paths: Expander<'a>,
    python: PathBuf,
    data_dir: PathBuf,
    inputs: Vec<Input>,
}

/// `path` is where `file` was read, if it was. A file with no roles stands for drop-in mode.
pub(super) fn resolve(
    file: &ConfigFile,
    path: Option<&Path>,
    options: &Options,
    report: &mut Report<'_>,
) -> Config {
    check_top_level(file, options, report);
    let base =
        path.and_then(Path::parent).map_or_else(|| ambient::absolute("".as_ref()), Into::into);
    let project_root = ambient::path_variable("SA_PROJECT_ROOT").unwrap_or_else(|| base.clone());
    let tenant = TenantName::default();
    let mut resolver = Resolver {
        options,
        report,
        paths: Expander { base: &base, project_root: &project_root, tenant: &tenant },
        python: os::DEFAULT_PYTHON.into(),
        data_dir: ambient::default_data_dir(),
        inputs: Vec::new(),
    };
    resolver.apply_top_level(file);

    let mut warnings = Vec::new();
    let mut roles = BTreeMap::new();
    let mut worktree = None;
    let drop_in = path.is_none() && file.roles.is_empty();
    if !drop_in {
        for name in file.roles.keys() {
            let table = inherit::merged(name, &file.roles, resolver.report);
            let mut role = resolver.role(name, table);
            if path.is_none() && options.path.is_some() {
                stock::deny_other_roles_tools(&mut role);
            }
            roles.insert(name.clone(), Arc::new(role));
        }
        worktree = ambient::worktree(&resolver.data_dir, &mut warnings);
        if let Some(missing) = worktree.as_ref().filter(|worktree| !worktree.is_dir()) {
            resolver.report.add(
                None,
                format!(
                    "SA_WORKTREE is {}, which is not a folder; correct it or unset it",
                    missing.display()
                ),
            );
        }
    } else {
        roles.insert(RoleName::default(), Arc::new(resolver.drop_in_role()));
    }
    let default_role =
        file.default_role.clone().map(Spanned::into_inner).or(drop_in.then(RoleName::default));
    let server_url = ambient::variable("SA_SERVER_URL");
    let auth_token = ambient::variable("SA_AUTH_TOKEN").map(Into::into);
    Config {
        path: path.map(Into::into),
        default_role,
        sandbox: file.sandbox.unwrap_or_default(),
        concurrency: file.concurrency.map_or(CALLS_PER_CORE * cores(), |limit| limit.get().into()),
        inputs: resolver.inputs,
        tenants: [(tenant, Tenant { roles, worktree, server_url, auth_token })].into(),
        project_root,
        warnings,
    }
}

fn check_top_level(file: &ConfigFile, options: &Options, report: &mut Report<'_>) {
    if let Some(required) = &file.require_pinned_kernel
        && *required.get_ref()
        && !options.kernel_is_pinned
    {
        report.add(required.span(), "`require_pinned_kernel` is set, but the pinned kernel is not the one in use; run `rappmcp kernel fetch`, and name no other with --kernel");
    }
    if let Some(version) = &file.version
        && *version.get_ref() != VERSION
    {
        let message = format!(
            "this rappmcp reads version {VERSION} only; upgrade it, or write `version = {VERSION}`"
        );
        report.add(version.span(), message);
    }
    if let Some(default) = &file.default_role
        && !file.roles.contains_key(default.get_ref())
    {
        let hint = suggest(default.get_ref().as_str(), file.roles.keys().map(RoleName::as_str));
        report.add(default.span(), format!("`default_role`: there is no role `{default}`; {hint}"));
    }
}

impl Resolver<'_, '_> {
    fn apply_top_level(&mut self, file: &ConfigFile) {
        let python = file.python.as_ref().and_then(|text| self.expand(text, Expander::program));
        if let Some(python) = self.options.python.clone().or(python) {
            self.python = python;
        }
        if let Some(dir) =
            file.data_dir.as_ref().and_then(|text| self.expand(text, Expander::fixed))
        {
            self.data_dir = dir;
        }
    }
}

impl<'a> Resolver<'a, '_> {
    fn expand<T>(
        &mut self,
        text: &Spanned<String>,
        how: impl FnOnce(&Expander<'a>, &str) -> Result<T, String>,
    ) -> Option<T> {
        how(&self.paths, text.get_ref()).map_err(|why| self.report.add(text.span(), why)).ok()
    }
}
