//! From TOML, flags and variables to a checked [`Config`]. Runs nothing.

mod binding;
pub(crate) mod env_file;
mod file;
#[cfg(any(test, fuzzing))]
mod fuzzing;
mod hosting;
pub(crate) mod keys;
mod limits;
mod loader;
mod lock;
mod lookup;
mod options;
mod outside;
mod parse;
mod paths;
mod problem;
mod program;
mod resolve;
mod role;
mod rule;
mod schema;
mod server;
mod source;
mod spans;
mod stock;
mod template;
pub(crate) mod trust;
mod values;

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use secrecy::{ExposeSecret, SecretString};
use toml::Spanned;

pub(crate) use self::binding::{Binding, Fact};
pub(crate) use self::file::{Expect, MAX_SIZE};
pub(crate) use self::hosting::{
    Audit, Auth, Cluster, Http, Issuer, IssuerKeys, IssuerTenants, KeySetPlace, Webhook,
    console_url,
};
pub(crate) use self::limits::{Level, Sandbox, SandboxLimits};
pub(crate) use self::loader::{Draft, Loader};
pub(crate) use self::lock::{Digests, Lock, LockedTool, Pins};
pub(crate) use self::lookup::{FILE_NAME, Location, Project};
pub(crate) use self::options::Options;
pub(crate) use self::outside::{Outside, ValueSource};
pub(crate) use self::paths::Place;
pub(crate) use self::problem::{Problem, Problems};
pub(crate) use self::program::ProgramTool;
pub(crate) use self::role::{CommandsFile, Environment, Folder, IsolatedEnv, Operate, Role};
pub(crate) use self::rule::{Rule, VARIABLES};
pub(crate) use self::schema::editor_schema;
pub(crate) use self::server::{
    Concealed, Endpoint, Grant, Header, OAuth, Per, Remote, Renamed, SUBJECT_MARK, Server,
    ServerCommand, is_own_header,
};
pub(crate) use self::source::Snippet;
use self::source::Source;
pub(crate) use self::spans::{ConfigSpans, RoleSpans, Span};
pub(crate) use self::stock::is_stock_role;
pub(crate) use self::values::{Pattern, Rate, Seconds, WebUrl};
pub(crate) use crate::model::Version;
use crate::model::names::{RoleName, TenantName};
use crate::model::{Python, Secrets, TenantRole};
use crate::sys::digest::sha256;
use crate::sys::input::Input;
use crate::sys::probe::{Probe, Silent};

pub(crate) struct Config {
    pub(crate) version: Version,
    /// The file that it came from, if any.
    pub(crate) path: Option<PathBuf>,
    /// Whether no change to that file is ever used, or has it passed over, until a person trusts it.
    pub(crate) is_guarded_by_trust: bool,
    /// What that file held, which spans point into.
    source: Source,
    pub(crate) spans: ConfigSpans,
    /// Of that text, the keys and the lock.
    fingerprint: u64,
    /// Set by `locked`.
    pub(crate) lock: Option<Lock>,
    pub(crate) default_role: Option<RoleName>,
    pub(crate) tenants: BTreeMap<TenantName, Tenant>,
    /// Whether it lists tenants, rather than having only the default one.
    pub(crate) has_tenants: bool,
    pub(crate) data_dir: PathBuf,
    /// Holds each tenant's state.
    pub(crate) state_dir: PathBuf,
    pub(crate) auth: Auth,
    pub(crate) http: Http,
    pub(crate) audit: Option<Audit>,
    pub(crate) cluster: Option<Cluster>,
    pub(crate) project_root: PathBuf,
    pub(crate) sandbox: Sandbox,
    pub(crate) concurrency: usize,
    pub(crate) pool_memory: u64,
    /// Whether no role may write the cache of scans. Unset until all tenants' paths have answered.
    pub(crate) spares_scan_cache: OnceLock<bool>,
    /// The files whose change calls for loading it again.
    pub(crate) inputs: Vec<Input>,
    pub(crate) warnings: Vec<Spanned<String>>,
    /// Warnings that the first release did not give, and that `check` so holds only against version 2.
    pub(crate) remarks: Vec<Spanned<String>>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Tenant {
    pub(crate) roles: BTreeMap<RoleName, Arc<Role>>,
    /// Where its calls start, unless the caller has a worktree of its own.
    pub(crate) worktree: Option<PathBuf>,
    pub(crate) worktree_span: Span,
    /// The orchestrator, and its API token.
    pub(crate) server_url: Option<String>,
    pub(crate) auth_token: Option<SecretString>,
    pub(crate) env_file: Option<PathBuf>,
    pub(crate) quota: Quota,
    pub(crate) webhook: Option<Webhook>,
    /// Of its env files, and of the config that it was resolved in.
    fingerprint: u64,
}

impl Tenant {
    /// Each as often as a role has it.
    pub(crate) fn servers(&self) -> impl Iterator<Item = &Arc<Server>> {
        self.roles.values().flat_map(|role| &role.servers).map(Spanned::get_ref)
    }

    /// Whether members of `role` decide on another role's calls, or on each other's.
    pub(crate) fn is_approver(&self, role: &RoleName) -> bool {
        self.roles.values().any(|it| it.approvers.contains(role))
    }

    /// Those of `role`, and what a binding may hand to its tools.
    pub(crate) fn secrets_in(&self, role: &Role) -> Secrets {
        let bound = Secrets::of(self.auth_token.iter().map(ExposeSecret::expose_secret));
        match role.isolated() {
            Some(own) => own.outside.secrets.and(&bound),
            None => bound,
        }
    }

    /// Whether its roles' grants can be worked out without hanging.
    pub(crate) fn answers(&self, probe: &Probe) -> Result<(), Silent> {
        let mut paths: Vec<PathBuf> = self.worktree.iter().chain(&self.env_file).cloned().collect();
        for role in self.roles.values() {
            paths.extend(role.folders.iter().map(|folder| folder.path.clone()));
            let mut places: Vec<_> = role.commands.iter().map(|file| &file.place).collect();
            let programs = role.programs.iter().map(|program| &program.get_ref().program);
            paths.extend(programs.filter(|program| program.is_absolute()).cloned());
            if let Some(own) = role.isolated() {
                paths.extend(own.env_file.iter().chain([&own.state_dir]).cloned());
                paths.extend(own.outside.files().cloned());
                places
                    .extend([&own.path, &own.limits.read, &own.limits.write].into_iter().flatten());
            }
            paths.extend(places.iter().filter_map(|place| place.within(self.worktree.as_deref())));
        }
        paths.iter().try_for_each(|path| probe.check(path))
    }
}

/// How much of the gateway a tenant, or a role within it, may use.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Quota {
    pub(crate) concurrency: Option<usize>,
    pub(crate) rate: Option<Rate>,
}

impl Quota {
    fn new(concurrency: Option<NonZeroU16>, rate: Option<Rate>) -> Self {
        Self { concurrency: concurrency.map(|limit| limit.get().into()), rate }
    }
}

impl Config {
    pub(crate) fn text_sha256(&self) -> String {
        sha256(self.source.text())
    }

    pub(crate) fn tenant_roles(&self) -> impl Iterator<Item = TenantRole> {
        self.tenants.iter().flat_map(|(tenant, listed)| {
            listed
                .roles
                .keys()
                .map(|role| TenantRole { tenant: tenant.clone(), role: role.clone() })
        })
    }

    /// `TENANT/ROLE`, or just the role where there are no tenants.
    pub(crate) fn name_of(&self, tenant_role: &TenantRole) -> String {
        if self.has_tenants { tenant_role.to_string() } else { tenant_role.role.to_string() }
    }

    /// Whose operators may see something of `tenant`. What is of none is the only tenant's, or nobody's.
    pub(crate) fn owner_of<'a>(&'a self, tenant: Option<&'a TenantName>) -> &'a str {
        let only = self.tenants.keys().next().filter(|_| !self.has_tenants);
        tenant.or(only).map_or("", TenantName::as_str)
    }

    /// Whether its author has asked for version 2, and so for its stricter checks.
    pub(crate) fn is_strict(&self) -> bool {
        self.version >= Version::Two && self.path.is_some()
    }

    /// The line of the config that `span` is on. `None` for what was not written in it.
    pub(crate) fn line(&self, span: &Span) -> Option<usize> {
        self.is_written(span).then(|| self.source.line(span))
    }

    pub(crate) fn snippet(&self, span: &Span) -> Option<Snippet> {
        self.is_written(span).then(|| self.source.snippet(span))
    }

    /// A problem that shows only once the config has loaded, with the setting at `span`.
    pub(crate) fn problem(&self, span: &Span, message: impl std::fmt::Display) -> Problem {
        Problem {
            path: self.path.clone().filter(|_| self.is_written(span)),
            line: self.line(span),
            message: message.to_string(),
            snippet: self.snippet(span),
        }
    }

    fn is_written(&self, span: &Span) -> bool {
        self.path.is_some() && !span.is_empty()
    }

    /// Whether both were made from files of the same content, so that one can stand for the other.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        fn tenants(config: &Config) -> impl Iterator<Item = (&TenantName, u64)> {
            config.tenants.iter().map(|(name, tenant)| (name, tenant.fingerprint))
        }
        self.fingerprint == other.fingerprint && tenants(self).eq(tenants(other))
    }

    pub(crate) fn roles(&self) -> impl Iterator<Item = &Arc<Role>> {
        self.tenants.values().flat_map(|tenant| tenant.roles.values())
    }

    pub(crate) fn has_approvers(&self) -> bool {
        self.roles().any(|role| !role.approvers.is_empty())
    }

    /// Whether anyone could use the admin API.
    pub(crate) fn has_operators(&self) -> bool {
        self.has_approvers() || self.roles().any(|role| !role.operate.is_none())
    }

    pub(crate) fn revocations_dir(&self) -> PathBuf {
        self.data_dir.join("revoked")
    }

    pub(crate) fn sign_ins_dir(&self) -> PathBuf {
        self.data_dir.join("sign-ins")
    }

    /// Each as often as a role has it.
    pub(crate) fn servers(&self) -> impl Iterator<Item = &Arc<Server>> {
        self.tenants.values().flat_map(Tenant::servers)
    }

    pub(crate) fn environments_dir(&self) -> PathBuf {
        self.data_dir.join("environments")
    }

    pub(crate) fn pythons(&self) -> impl Iterator<Item = &Python> {
        self.roles().flat_map(|role| &role.folders).map(|folder| &folder.python)
    }

    pub(crate) fn tenant_role(&self, tenant_role: &TenantRole) -> Option<(&Tenant, &Arc<Role>)> {
        let tenant = self.tenants.get(&tenant_role.tenant)?;
        Some((tenant, tenant.roles.get(&tenant_role.role)?))
    }
}
