//! A tenant's role as one version of the config defines it, and what that gives its processes.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::confinement::Brokered;
use super::grants::Grants;
use super::state::State;
use super::{Confinement, Hide, ProcessSpec, broker_obstacle, java};
use crate::config::{
    Config, Environment, IsolatedEnv, Level, ProgramTool, Role, Sandbox, Tenant, Version,
};
use crate::model::call_variables::CALLER_TOKEN;
use crate::model::network::{Destination, HostList, HostRule};
use crate::model::{Network, Secrets, SubjectKey, TenantRole, Variables};
use crate::sys::ambient;
use crate::sys::lane::Lane;
use crate::sys::os;
use crate::sys::paths::real_path;

/// Some of our own tools run under a variation of their role's process spec.
#[derive(Clone, PartialEq)]
pub(crate) enum Purpose {
    General,
    /// Always confined: git runs programs that a writer may have planted in the repository.
    Git,
    /// May reach this one server, whatever `network` says.
    Reaching(Destination),
    /// May read what this program is installed with.
    Program(Arc<ProgramTool>),
}

/// What a caller has of its own within its role.
#[derive(Clone, Default)]
pub(crate) struct Personal {
    pub(crate) worktree: Option<PathBuf>,
    /// Set under `state_per_subject`.
    pub(crate) subject: Option<SubjectKey>,
}

impl Personal {
    pub(crate) fn is_nothing(&self) -> bool {
        self.worktree.is_none() && self.subject.is_none()
    }
}

#[derive(Clone)]
pub(crate) struct ResolvedRole {
    pub(crate) config: Arc<Config>,
    pub(crate) role: Arc<Role>,
    pub(crate) tenant_role: TenantRole,
    /// For general jobs in the tenant's default worktree, as scans are.
    pub(crate) usual_spec: Arc<ProcessSpec>,
}

impl ResolvedRole {
    /// `None` when `config` has no such role.
    pub(crate) fn of(config: &Arc<Config>, tenant_role: &TenantRole) -> Option<Self> {
        let (_, role) = config.tenant_role(tenant_role)?;
        let usual_spec = Arc::default();
        let resolved = Self {
            config: config.clone(),
            role: role.clone(),
            tenant_role: tenant_role.clone(),
            usual_spec,
        };
        let usual_spec = resolved.build(&Personal::default(), Purpose::General).into();
        Some(Self { usual_spec, ..resolved })
    }

    pub(crate) fn tenant(&self) -> &Tenant {
        &self.config.tenants[&self.tenant_role.tenant]
    }

    /// Where the work on its files is done.
    pub(crate) fn lane(&self) -> Lane {
        Lane::of(self.tenant_role.tenant.as_str())
    }

    pub(crate) fn secrets(&self) -> Secrets {
        self.tenant().secrets_in(&self.role)
    }

    /// The caller's `own` worktree, or else the tenant's.
    pub(crate) fn worktree<'a>(&'a self, own: Option<&'a Path>) -> Option<&'a Path> {
        own.or(self.tenant().worktree.as_deref())
    }

    pub(crate) fn spec(&self, personal: &Personal, purpose: Purpose) -> Arc<ProcessSpec> {
        match personal.is_nothing() && purpose == Purpose::General {
            true => self.usual_spec.clone(),
            false => self.build(personal, purpose).into(),
        }
    }

    fn build(&self, personal: &Personal, purpose: Purpose) -> ProcessSpec {
        let own = match &self.role.environment {
            Environment::Isolated(own) => own,
            Environment::Inherited { data_dir } => return inherited(data_dir),
        };
        let worktree = self.worktree(personal.worktree.as_deref());
        let level = match purpose {
            Purpose::Git => own.limits.level.min(Level::ReadWrite),
            _ => own.limits.level,
        };
        let state = State::within(&own.state_dir, personal.subject.as_ref());
        let mut env = self.variables(own, worktree);
        let real_home = (level == Level::Everything).then(ambient::home);
        env.extend(os::home_variables(real_home.as_ref().unwrap_or(&state.home)));
        env.extend(os::TEMP_VARIABLES.iter().map(|name| (name, &state.temp)));
        env.set("RAPPMCP_DATA_DIR", &state.data);

        let real_worktree = worktree.map(real_path);
        let tenants_own = self
            .config
            .has_tenants
            .then(|| real_path(self.tenant().worktree.as_ref().unwrap_or(&state.home)));
        let grants = Grants {
            role: &self.role,
            own,
            version: self.config.version,
            level,
            worktree: real_worktree.as_deref(),
            runs_git: purpose == Purpose::Git,
            tenants_own,
        };
        let mut dirs = state.writable().to_vec();
        let confinement = match self.config.sandbox {
            Sandbox::Off => Confinement::default(),
            _ => self.confinement(&grants, &state, &purpose, &mut dirs),
        };
        if let Some(files) = confinement.files.as_ref().filter(|_| os::CAN_CONFINE) {
            java::redirect(&mut env, files, &state, self.config.version);
        }
        let lists = Some(&own.limits.hide).filter(|lists| !lists.is_empty()).cloned();
        let mut spec = ProcessSpec {
            tenant: self.tenant_role.tenant.clone(),
            env,
            cwd: worktree.unwrap_or(&state.home).to_owned(),
            dirs,
            temp_dir: Some(state.temp),
            confinement,
            hide: real_worktree.zip(lists).map(|(worktree, lists)| Hide { worktree, lists }),
            trust_dir: state.trust,
            background: self.role.background
                && matches!(purpose, Purpose::General | Purpose::Program(_)),
        };
        if let Purpose::Program(program) = &purpose {
            spec.grant_to_program(program);
        }
        spec
    }

    /// Adds to `dirs` those that must exist in order to be granted.
    fn confinement(
        &self,
        grants: &Grants<'_>,
        state: &State,
        purpose: &Purpose,
        dirs: &mut Vec<PathBuf>,
    ) -> Confinement {
        let limits = &grants.own.limits;
        // A role that may write `target` could not make it.
        let written = grants.places(&limits.write);
        dirs.extend(written.filter(|path| path.extension().is_none() || path.exists()));
        let private = state.writable().map(|dir| real_path(&dir));
        dirs.extend(grants.missing_from_store());
        let mut files = (grants.level < Level::Everything).then(|| grants.files(&private));
        let network = network(&limits.network, purpose);
        if network.host_list().is_some_and(|list| !list.secrets.is_empty()) {
            dirs.push(state.trust.clone());
            files.iter_mut().for_each(|files| files.read.push(real_path(&state.trust)));
        }
        let wants_broker = files.is_some() || network.host_list().is_some();
        let brokered = (wants_broker && broker_obstacle().is_none()).then(|| Brokered {
            sockets: match &files {
                Some(files) if self.config.version >= Version::Two => files.write.clone(),
                _ => private.into(),
            },
            observes: false,
        });
        Confinement { files, network, memory: limits.memory, tree: limits.tree, brokered }
    }

    fn variables(&self, own: &IsolatedEnv, worktree: Option<&Path>) -> Variables {
        let mut env = Variables::default();
        env.extend(env::vars_os().filter(|(name, _)| is_needed_by_all(name)));
        env.extend(own.variables.iter());
        env.search_first(own.path.iter().filter_map(|place| place.within(worktree)));
        env.set("RAPPMCP_TENANT", self.tenant_role.tenant.as_str());
        env.set("SA_ROLE", self.tenant_role.role.as_str());
        env.set("SA_PROJECT_ROOT", &self.config.project_root);
        env.extend(worktree.map(|worktree| ("SA_WORKTREE", worktree)));
        env.extend(self.tenant().server_url.as_ref().map(|url| ("SA_SERVER_URL", url)));
        env
    }
}

fn inherited(data_dir: &PathBuf) -> ProcessSpec {
    let mut env = Variables::default();
    env.extend(env::vars_os().filter(|(name, _)| os::variable_name(name) != CALLER_TOKEN));
    env.set("RAPPMCP_DATA_DIR", data_dir);
    let cwd = env::current_dir().unwrap_or_else(|_| data_dir.clone());
    ProcessSpec {
        env,
        cwd,
        dirs: vec![data_dir.clone()],
        background: true,
        ..ProcessSpec::default()
    }
}

fn network(of_role: &Network, purpose: &Purpose) -> Network {
    match (of_role, purpose) {
        (Network::Hosts(_), _) if broker_obstacle().is_some() => network(&Network::Closed, purpose),
        (Network::Closed | Network::Ports(_), Purpose::Reaching(server)) => {
            Network::Ports(vec![server.port])
        }
        // The operator named that server, wherever it is.
        (Network::Hosts(list), Purpose::Reaching(server)) => Network::Hosts(Arc::new(HostList {
            hosts: vec![HostRule::only(server)],
            private_network: true,
            secrets: list.secrets_for(server).cloned().collect(),
            refuses_servers: false,
        })),
        _ => of_role.clone(),
    }
}

pub(super) fn is_needed_by_all(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_uppercase();
    matches!(name.as_str(), "PATH" | "LANG" | "LANGUAGE" | "TZ")
        || name.starts_with("LC_")
        || os::PLATFORM_VARIABLES.contains(&name.as_str())
}
