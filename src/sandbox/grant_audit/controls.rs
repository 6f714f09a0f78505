//! What a role can write and should not: the paths that decide what runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::escalation;
use super::finding::{Control, Flaw};
use crate::config::{Config, Lock, Tenant, trust};
use crate::sandbox::{Files, ProcessSpec, ResolvedRole};
use crate::sys::ambient;
use crate::sys::paths::real_path;

pub(crate) type Controls = BTreeSet<(Control, PathBuf)>;

/// Whether a confined call could change the config or its lock, and so its own rights.
pub(crate) fn can_write_config(config: &Config, spec: &ProcessSpec) -> bool {
    let Some(files) = &spec.confinement.files else { return false };
    config_files(config, files).any(|(_, path)| can_replace(&path, |at| files.can_write(at)))
}

/// The code of `tenants`, but for the folders that are one tenant's own.
pub(crate) fn shared_code<'a>(tenants: impl IntoIterator<Item = &'a Tenant>) -> Controls {
    let (mut code, mut pythons) = (Controls::new(), BTreeSet::new());
    for role in tenants.into_iter().flat_map(|tenant| tenant.roles.values()) {
        let folders = role.folders.iter().filter(|folder| !folder.per_tenant);
        code.extend(folders.map(|folder| (Control::ServedFolder, folder.path.clone())));
        let commands = role.servers.iter().filter_map(|server| server.get_ref().command());
        let programs = commands.map(|command| &command.program).filter(|path| path.is_absolute());
        code.extend(programs.map(|program| (Control::ServerProgram, program.clone())));
        let programs = role.programs.iter().map(|it| &it.get_ref().program);
        code.extend(
            programs.filter(|it| it.is_absolute()).map(|it| (Control::Program, it.clone())),
        );
        pythons.extend(role.folders.iter().map(|folder| &folder.python.program));
    }
    let pythons = pythons.into_iter().filter_map(|program| which::which(program).ok());
    code.extend(pythons.map(|program| (Control::Interpreter, program)));
    code
}

pub(super) fn writable(resolved: &ResolvedRole, files: &Files, shared: &Controls) -> Vec<Flaw> {
    let config = &resolved.config;
    let mut own = vec![
        (Control::TrustRecords, trust::store()),
        (Control::Revocations, config.revocations_dir()),
        // They serve all of the user's configs.
        (Control::Mailboxes, ambient::mailboxes_dir()),
    ];
    own.extend(config_files(config, files));
    let environments = Some(config.environments_dir()).filter(|it| it.exists());
    own.extend(environments.map(|folder| (Control::Interpreter, folder)));
    own.extend(config.audit.iter().map(|audit| (Control::AuditLog, audit.path.clone())));
    own.extend(config.auth.public_key_files.iter().map(|key| (Control::IssuerKey, key.clone())));
    let folders = resolved.tenant().roles.values().flat_map(|role| &role.folders);
    let folders = folders.filter(|folder| folder.per_tenant);
    own.extend(folders.map(|folder| (Control::ServedFolder, folder.path.clone())));
    let found =
        own.iter().chain(shared).filter(|(_, it)| can_replace(it, |at| files.can_write(at)));
    let found = found.filter(|(control, path)| escalation::may_gain(resolved, *control, path));
    found.map(|(control, path)| Flaw::Writes { control: *control, path: path.clone() }).collect()
}

/// Those whose change would take effect.
fn config_files(config: &Config, files: &Files) -> impl Iterator<Item = (Control, PathBuf)> {
    let is_guarded =
        config.is_guarded_by_trust && !can_replace(&trust::store(), |at| files.can_write(at));
    let lock = config.lock.as_ref().and(config.path.as_deref()).map(Lock::path_beside);
    let file = config.path.clone().filter(|_| !is_guarded).map(|path| (Control::Config, path));
    file.into_iter().chain(lock.map(|path| (Control::Lock, path)))
}

/// By writing the file itself, or by repointing a link on the way to it.
pub(super) fn can_replace(path: &Path, can_write: impl Fn(&Path) -> bool) -> bool {
    let mut steps = path.ancestors().filter(|&step| step == path || step.is_symlink());
    steps.any(|step| {
        [Some(step), step.parent()].into_iter().flatten().any(|at| can_write(&real_path(at)))
    })
}
