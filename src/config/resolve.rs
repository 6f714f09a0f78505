//! Checks a [`ConfigFile`] and makes a [`Config`] of it.

mod approvals;
mod auth;
mod cluster;
mod environment;
mod inherit;
mod named;
mod network;
mod outside;
mod programs;
mod remote;
mod role;
mod servers;
mod spans;
mod tenants;
mod top_level;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml::Spanned;

use super::file::ConfigFile;
use super::lookup::{Location, Lookup};
use super::paths::Expander;
use super::problem::Report;
use super::{
    Audit, Config, ConfigSpans, Lock, Options, Pins, ProgramTool, Sandbox, Server, Span, Version,
};
use crate::model::Variables;
use crate::model::names::{RoleName, ServerName, TenantName, ToolName};
use crate::sys::ambient;
use crate::sys::checkout::Checkout;
use crate::sys::digest::sha256;
use crate::sys::files::Patience;
use crate::sys::input::Input;
use crate::sys::os;
use crate::sys::os::{cores, memory, variable_name};
use crate::sys::paths::real_path;
use crate::sys::probe::Probe;

/// Most calls wait on something other than the processor.
const CALLS_PER_CORE: usize = 8;
const PROJECT_DIGITS: usize = 10;

/// What the roles of one config share while they are resolved.
struct Resolver<'a, 'text> {
    version: Version,
    options: &'a Options,
    report: &'a mut Report<'text>,
    paths: Expander<'a>,
    patience: Patience,
    python: Spanned<PathBuf>,
    data_dir: PathBuf,
    state_dir: PathBuf,
    /// In place of the current folder.
    worktree: Option<&'a Path>,
    has_tenants: bool,
    sandbox: Sandbox,
    lock: Option<Lock>,
    /// The lock's, shared by every folder.
    pins: Option<Arc<Pins>>,
    /// What `pass_env` picks from.
    passable: Variables,
    /// The variables that no wildcard in `pass_env` hands out.
    guarded: Vec<&'a str>,
    /// The current tenant's. `None` stands for one whose mistakes have been reported.
    servers: BTreeMap<ServerName, Option<Spanned<Arc<Server>>>>,
    /// Likewise.
    programs: BTreeMap<ToolName, Option<Spanned<Arc<ProgramTool>>>>,
    /// What each server takes from outside. A value that is missing counts only where it is used.
    servers_values: BTreeMap<ServerName, outside::Gathered>,
    inputs: Vec<Input>,
    /// Each is read once, however many roles name it: a pipe has its content only once.
    env_files: BTreeMap<PathBuf, Result<Variables, String>>,
    value_files: BTreeMap<PathBuf, Result<String, String>>,
    /// Takes in the content of each file that is read.
    fingerprint: DefaultHasher,
    warnings: Vec<Spanned<String>>,
    remarks: Vec<Spanned<String>>,
}

/// `lookup` says where `file` was read, if it was. With neither that nor roles, it is drop-in mode.
pub(super) fn resolve(
    file: &ConfigFile,
    lookup: &Lookup,
    options: &Options,
    patience: Patience,
    report: &mut Report<'_>,
) -> Config {
    let path = lookup.location.as_ref().map(Location::path);
    // With no config there are no grants to keep as they were.
    let version = if path.is_some() { top_level::version(file, report) } else { Version::Two };
    top_level::check(file, options, report);
    let base =
        path.and_then(Path::parent).map_or_else(|| ambient::absolute("".as_ref()), Into::into);
    let project_root = ambient::path_variable("SA_PROJECT_ROOT").unwrap_or_else(|| base.clone());
    let default_tenant = TenantName::default();
    let has_tenants = !file.tenants.is_empty();
    let usual_sandbox = if has_tenants { Sandbox::Required } else { Sandbox::BestEffort };
    let sandbox = file.sandbox.clone().map_or(usual_sandbox, Spanned::into_inner);
    let bearers = file.servers.values().filter_map(|server| server.bearer_env.as_deref());
    let probe = matches!(patience, Patience::Brief).then(Probe::default);
    let mut resolver = Resolver {
        version,
        options,
        report,
        paths: Expander {
            base: &base,
            project_root: &project_root,
            tenant: &default_tenant,
            probe: probe.as_ref(),
        },
        patience,
        python: Spanned::new(Span::default(), os::DEFAULT_PYTHON.into()),
        data_dir: ambient::default_data_dir(),
        state_dir: PathBuf::new(),
        worktree: lookup.worktree.as_deref(),
        has_tenants,
        sandbox,
        lock: None,
        pins: None,
        passable: Variables::default(),
        guarded: bearers.chain(["SA_AUTH_TOKEN"]).chain(outside::variables(file)).collect(),
        servers: BTreeMap::new(),
        programs: BTreeMap::new(),
        servers_values: BTreeMap::new(),
        inputs: Vec::new(),
        env_files: BTreeMap::new(),
        value_files: BTreeMap::new(),
        fingerprint: DefaultHasher::new(),
        warnings: Vec::new(),
        remarks: Vec::new(),
    };
    resolver.apply_top_level(file);
    let is_apart = version >= Version::Two && file.data_dir.is_none();
    resolver.state_dir = resolver.data_dir.join(match path.filter(|_| is_apart) {
        Some(config) => project_digest(config, &project_root, options.remote || has_tenants),
        None => "tenants".to_owned(),
    });
    resolver.check_approvers(file);
    resolver.read_lock(file, path);
    let mut auth = resolver.auth(file);
    let cluster = file.cluster.as_ref().and_then(|table| resolver.cluster(table, &mut auth));
    let audit_path =
        file.audit.path.as_ref().and_then(|text| resolver.expand(text, Expander::fixed));
    let audit_path = options.audit.as_deref().map(ambient::absolute).or(audit_path);
    (resolver.report.source.text(), &resolver.lock).hash(&mut resolver.fingerprint);
    let fingerprint = resolver.fingerprint.finish();
    let tenants = if has_tenants {
        resolver.listed_tenants(file)
    } else {
        let is_secret = |name: &std::ffi::OsStr| {
            auth.secret_variables.iter().any(|secret| variable_name(secret) == variable_name(name))
        };
        resolver.passable.extend(std::env::vars_os().filter(|(name, _)| !is_secret(name)));
        [(default_tenant.clone(), resolver.default_tenant(file, path.is_none()))].into()
    };
    let drop_in_role = file.roles.is_empty().then(RoleName::default);
    Config {
        version,
        path: path.map(Into::into),
        is_guarded_by_trust: version >= Version::Two
            && matches!(lookup.location, Some(Location::Found(_))),
        source: resolver.report.source.clone(),
        spans: ConfigSpans {
            sandbox: spans::of(file.sandbox.as_ref()),
            first_issuer: spans::of(file.auth.issuers.first()),
            audit_path: spans::of(file.audit.path.as_ref().filter(|_| options.audit.is_none())),
        },
        fingerprint,
        lock: resolver.lock,
        default_role: file.default_role.clone().map(Spanned::into_inner).or(drop_in_role),
        tenants,
        has_tenants,
        sandbox,
        concurrency: file.concurrency.map_or(CALLS_PER_CORE * cores(), |limit| limit.get().into()),
        pool_memory: file.pool_memory.map_or_else(|| memory() / 2, |size| size.0),
        auth,
        http: top_level::http(&file.http, cluster.is_some()),
        cluster,
        audit: audit_path.map(|path| Audit { path, arguments: file.audit.arguments }),
        data_dir: resolver.data_dir,
        state_dir: resolver.state_dir,
        spares_scan_cache: Default::default(),
        inputs: resolver.inputs,
        remarks: resolver.remarks,
        warnings: resolver.warnings,
        project_root,
    }
}

/// The same in every worktree of the project. It is short, since sockets lie deep beneath it.
fn project_digest(config: &Path, project_root: &Path, is_hosted: bool) -> String {
    // The user's own config serves whichever project the gateway is started in.
    let is_anywhere =
        config == Location::of_user() && config.parent() == Some(project_root) && !is_hosted;
    let started_in =
        || ambient::path_variable("SA_WORKTREE").unwrap_or_else(|| ambient::absolute("".as_ref()));
    let folder = real_path(&if is_anywhere { started_in() } else { project_root.to_owned() });
    let project = match Checkout::containing(&folder) {
        Some(checkout) if is_anywhere => checkout.main_top().to_owned(),
        Some(checkout) => checkout.in_main(&folder),
        None => folder,
    };
    sha256(project.as_os_str().as_encoded_bytes())[..PROJECT_DIGITS].to_owned()
}

/// Runs `read`, and notes how `path` was, so that a change from then on shows.
pub(super) fn read_input<T>(path: &Path, inputs: &mut Vec<Input>, read: impl FnOnce() -> T) -> T {
    let (before, is_stream) = (Input::now(path), path.metadata().is_ok_and(|it| !it.is_file()));
    let content = read();
    // The very write that was just read has moved a pipe's times.
    inputs.push(if is_stream && !path.is_file() { Input::now(path) } else { before });
    content
}

impl<'a> Resolver<'a, '_> {
    fn apply_top_level(&mut self, file: &ConfigFile) {
        let python = file.python.as_ref().and_then(|text| self.expand(text, Expander::program));
        let written = python.map(|python| Spanned::new(spans::of(file.python.as_ref()), python));
        let named = self.options.python.clone().map(|python| Spanned::new(Span::default(), python));
        if let Some(python) = named.or(written) {
            self.python = python;
        }
        if let Some(dir) =
            file.data_dir.as_ref().and_then(|text| self.expand(text, Expander::fixed))
        {
            self.data_dir = dir;
        }
    }

    fn read_lock(&mut self, file: &ConfigFile, config: Option<&Path>) {
        let locked =
            file.locked.as_ref().filter(|locked| *locked.get_ref() && !self.options.ignore_lock);
        if let Some((locked, path)) = locked.zip(config.map(Lock::path_beside)) {
            self.inputs.push(Input::now(&path));
            self.lock = Lock::read(&path).map_err(|why| self.report.add(locked.span(), why)).ok();
            self.pins = self.lock.as_ref().map(|lock| lock.pins().into());
        }
    }

    fn expand<T>(
        &mut self,
        text: &Spanned<String>,
        how: impl FnOnce(&Expander<'a>, &str) -> Result<T, String>,
    ) -> Option<T> {
        how(&self.paths, text.get_ref()).map_err(|why| self.report.add(text.span(), why)).ok()
    }
}
