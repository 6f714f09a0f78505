//! Finds grants that would undo the sandbox. Landlock cannot take a subfolder back out of one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Files, ProcessSpec, ResolvedRole};
use crate::config::{Config, Environment, Folder, Lock, Sandbox, trust};
use crate::model::TenantRole;
use crate::model::names::TenantName;
use crate::sys::paths::real_path;

/// A path that decides what runs, what it is, and why no role should be able to write it.
type Control = (PathBuf, &'static str, &'static str);

const SHARED_RIGHTS: &str = "that code runs with the rights of every role that serves it";

#[derive(Default)]
pub(crate) struct Findings {
    /// Reasons not to serve.
    pub(crate) refusals: BTreeSet<String>,
    pub(crate) warnings: BTreeSet<String>,
    /// The limits that this machine does not enforce.
    pub(crate) gaps: BTreeSet<String>,
    /// The refusals and warnings that are about grants, each with its role.
    pub(crate) hazards: Vec<Hazard>,
}

pub(crate) struct Hazard {
    pub(crate) tenant_role: TenantRole,
    /// Completes "the role …".
    pub(crate) what: String,
    pub(crate) is_refused: bool,
}

impl Findings {
    pub(crate) fn log(&self) {
        self.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        self.gaps.iter().for_each(|gap| tracing::warn!("not enforced: {gap}"));
    }

    pub(crate) fn refusal(&self) -> Option<String> {
        (!self.refusals.is_empty())
            .then(|| self.refusals.iter().cloned().collect::<Vec<_>>().join("\n"))
    }
}

/// Looks at those of `tenant_roles` that `config` has.
pub(crate) fn examine(
    config: &Arc<Config>,
    tenant_roles: impl IntoIterator<Item = TenantRole>,
) -> Findings {
    let mut findings =
        Findings { warnings: config.warnings.iter().cloned().collect(), ..Findings::default() };
    let owned = tenants_own_paths(config);
    let shared = shared_code(config);
    for resolved in
        tenant_roles.into_iter().filter_map(|tenant_role| ResolvedRole::of(config, &tenant_role))
    {
        let confinement = &resolved.usual_spec.confinement;
        let gaps = super::gaps(confinement);
        findings
            .refusals
            .extend(gaps.iter().filter(|_| config.sandbox == Sandbox::Required).map(|gap| {
            format!(
                "`sandbox` is \"required\", but for the role {} this machine cannot enforce {gap}. \
                 Use a newer Linux, or set `sandbox = \"best-effort\"`",
                resolved.tenant_role.role
            )
        }));
        findings.gaps.extend(gaps);
        let Some(files) = &confinement.files else { continue };
        let who = config.name_of(&resolved.tenant_role);
        let refused = secrets(&resolved, files, &owned).into_iter().map(|what| (what, true));
        // One person's repository often holds all of these, but a shared gateway's must not.
        let doubtful = writable_controls(&resolved, files, &shared)
            .into_iter()
            .chain(other_roles_secrets(&resolved, files))
            .map(|what| (what, config.has_tenants));
        for (what, is_refused) in refused.chain(doubtful) {
            if is_refused { &mut findings.refusals } else { &mut findings.warnings }
                .insert(format!("the role {who} {what}"));
            findings.hazards.push(Hazard {
                tenant_role: resolved.tenant_role.clone(),
                what,
                is_refused,
            });
        }
    }
    if config.sandbox == Sandbox::Off {
        findings
            .gaps
            .insert("any limit on files, network or memory: `sandbox` is \"off\"".to_owned());
    }
    findings
}

/// Whether a confined call could change the config or its lock, and so its own rights.
pub(crate) fn can_write_config(config: &Config, spec: &ProcessSpec) -> bool {
    let files = spec.confinement.files.as_ref();
    files.zip(config.path.as_ref()).is_some_and(|(files, path)| {
        can_replace(files, path)
            || config.lock.is_some() && can_replace(files, &Lock::path_beside(path))
    })
}

/// Sorted by path, so that all that lies beneath a grant is found without a search.
fn tenants_own_paths(config: &Config) -> BTreeSet<(PathBuf, Option<&TenantName>)> {
    let mut owned = BTreeSet::new();
    let mut env_file_users = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, tenant) in config.tenants.iter().filter(|_| config.has_tenants) {
        let folders =
            tenant.roles.values().flat_map(|role| &role.folders).filter(|folder| folder.per_tenant);
        let state = config.data_dir.join("tenants").join(name.as_str());
        let paths = tenant
            .worktree
            .iter()
            .chain(&tenant.env_file)
            .chain(folders.map(|folder| &folder.path));
        owned.extend(paths.chain([&state]).map(|path| (real_path(path), Some(name))));
        for role in tenant.roles.values() {
            if let Environment::Isolated(own) = &role.environment
                && let Some(file) = &own.env_file
            {
                env_file_users.entry(real_path(file)).or_default().insert(name);
            }
        }
    }
    // A role's env file that several tenants use belongs to none of them.
    env_file_users.retain(|_, users| users.len() == 1);
    owned.extend(env_file_users.into_iter().map(|(file, mut users)| (file, users.pop_first())));
    owned
}

/// The code of any tenant, but for the folders that are one tenant's own.
fn shared_code(config: &Config) -> BTreeSet<Control> {
    let roles = || config.tenants.values().flat_map(|tenant| tenant.roles.values());
    let folders = roles().flat_map(|role| &role.folders).filter(|folder| !folder.per_tenant);
    let commands = roles().flat_map(|role| &role.servers).filter_map(|it| it.get_ref().command());
    let programs = commands.map(|command| &command.program).filter(|path| path.is_absolute());
    let pythons: BTreeSet<_> = config.pythons().map(|python| &python.program).collect();
    let pythons = pythons.into_iter().filter_map(|it| which::which(it).ok());
    folders
        .map(served)
        .chain(programs.map(|program| (program.clone(), "a server's program", SHARED_RIGHTS)))
        .chain(pythons.map(|it| (it, "the interpreter", "the gateway starts it once, unconfined")))
        .collect()
}

fn served(folder: &Folder) -> Control {
    (folder.path.clone(), "the served folder", SHARED_RIGHTS)
}

fn secrets(
    resolved: &ResolvedRole,
    files: &Files,
    owned: &BTreeSet<(PathBuf, Option<&TenantName>)>,
) -> Vec<String> {
    const FIX: &str = "move it out of the role's worktree, folders, `read`, `write` and `path`";
    let config = &resolved.config;
    let keys = config.auth.key_files.iter().map(|key| ("the signing key", key));
    let log = config
        .audit
        .iter()
        .filter(|_| config.has_tenants)
        .map(|audit| ("every tenant's audit log", &audit.path));
    let readable = keys.chain(log).filter(|(_, path)| files.can_read(&real_path(path)));
    let mut found: Vec<_> =
        readable.map(|(what, path)| format!("can read {what} {}; {FIX}", path.display())).collect();
    for grant in files.readable() {
        let from = |path: &Path| owned.range((path.to_owned(), None)..);
        let beneath = from(grant).take_while(|(path, _)| path.starts_with(grant));
        let above =
            grant.ancestors().flat_map(|dir| from(dir).take_while(move |(path, _)| path == dir));
        if let Some((path, Some(owner))) =
            beneath.chain(above).find(|(_, owner)| *owner != Some(&resolved.tenant_role.tenant))
        {
            found.push(format!(
                "can read {}, which belongs to the tenant {owner}; {FIX}",
                path.display()
            ));
        }
    }
    found
}

fn writable_controls(
    resolved: &ResolvedRole,
    files: &Files,
    shared: &BTreeSet<Control>,
) -> Vec<String> {
    const MOVE: &str = "keep it outside the role's grants";
    let config = &resolved.config;
    let (trusted, revoked) = (trust::store(), config.revocations_dir());
    let mut controls = vec![
        (&trusted, "the record of trusted configs", MOVE),
        (&revoked, "the revocations", MOVE),
    ];
    let not_reloaded =
        "it is not reloaded while this role is served. Keep it outside the role's grants";
    controls.extend(config.path.iter().map(|path| (path, "the config", not_reloaded)));
    let lock = config.lock.as_ref().and(config.path.as_deref()).map(Lock::path_beside);
    controls.extend(lock.iter().map(|lock| (lock, "the lock", not_reloaded)));
    controls.extend(config.audit.iter().map(|audit| (&audit.path, "the audit log", MOVE)));
    controls.extend(config.auth.public_key_files.iter().map(|key| (key, "an issuer's key", MOVE)));
    let folders = resolved.tenant().roles.values().flat_map(|role| &role.folders);
    let own: Vec<_> = folders.filter(|folder| folder.per_tenant).map(served).collect();
    controls.extend(own.iter().chain(shared).map(|(path, what, why)| (path, *what, *why)));
    controls.retain(|(path, ..)| can_replace(files, path));
    controls
        .into_iter()
        .map(|(path, what, why)| format!("can write {what} {}; {why}", path.display()))
        .collect()
}

fn other_roles_secrets(resolved: &ResolvedRole, files: &Files) -> Vec<String> {
    let Environment::Isolated(ours) = &resolved.role.environment else { return Vec::new() };
    let mut secrets: Vec<_> = resolved
        .tenant()
        .env_file
        .iter()
        .map(|file| (file, "its tenant's env file".to_owned()))
        .collect();
    for (name, other) in &resolved.tenant().roles {
        let Environment::Isolated(theirs) = &other.environment else { continue };
        let env_file = theirs.env_file.as_ref().filter(|_| theirs.env_file != ours.env_file);
        secrets.extend(env_file.map(|file| (file, format!("the env file of the role {name}"))));
        if theirs.state_dir != ours.state_dir {
            secrets.push((&theirs.state_dir, format!("the state of the role {name}")));
        }
    }
    secrets.retain(|(path, _)| files.can_read(&real_path(path)));
    let describe = |(path, what): (&PathBuf, _)| {
        format!("can read {what}, {}; move it outside the worktree and `read`", path.display())
    };
    secrets.into_iter().map(describe).collect()
}

/// By writing the file itself, or by repointing a link on the way to it.
fn can_replace(files: &Files, path: &Path) -> bool {
    let mut steps = path.ancestors().filter(|&step| step == path || step.is_symlink());
    steps.any(|step| {
        [Some(step), step.parent()].into_iter().flatten().any(|at| files.can_write(&real_path(at)))
    })
}
