//! What a role can read and should not: the gateway's secrets, other tenants' and other roles'.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use super::finding::{Flaw, Secret};
use crate::config::Config;
use crate::model::names::TenantName;
use crate::sandbox::{Files, ResolvedRole};
use crate::sys::paths::real_path;

/// How many of the paths that one grant reaches are told.
#[derive(Clone, Copy)]
pub(super) enum Owners {
    First,
    All,
}

/// Sorted by path, so that all that lies beneath a grant is found without a search.
pub(super) struct TenantPaths<'a>(BTreeSet<(PathBuf, Option<&'a TenantName>)>);

impl<'a> TenantPaths<'a> {
    pub(super) fn of(config: &'a Config) -> Self {
        let mut owned = BTreeSet::new();
        let mut env_file_users = BTreeMap::<_, BTreeSet<_>>::new();
        for (name, tenant) in config.tenants.iter().filter(|_| config.has_tenants) {
            let state = config.state_dir.join(name.as_str());
            let mut paths: Vec<_> = tenant.worktree.iter().chain(&tenant.env_file).collect();
            for role in tenant.roles.values() {
                paths.extend(role.folders.iter().filter(|it| it.per_tenant).map(|it| &it.path));
                let Some(own) = role.isolated() else { continue };
                // A tenant that is held back still has its state under the former `data_dir`.
                paths.extend(Some(&own.state_dir).filter(|dir| !dir.starts_with(&state)));
                if let Some(file) = &own.env_file {
                    env_file_users.entry(real_path(file)).or_default().insert(name);
                }
            }
            owned.extend(paths.into_iter().chain([&state]).map(|it| (real_path(it), Some(name))));
        }
        // A role's env file that several tenants use belongs to none of them.
        env_file_users.retain(|_, users| users.len() == 1);
        owned.extend(env_file_users.into_iter().map(|(file, mut users)| (file, users.pop_first())));
        Self(owned)
    }

    pub(super) fn of_others(
        &self,
        tenant: &TenantName,
        files: &Files,
        owners: Owners,
    ) -> Vec<Flaw> {
        let most = match owners {
            Owners::First => 1,
            Owners::All => usize::MAX,
        };
        let mut found = Vec::new();
        for grant in files.readable() {
            let from = |path: &Path| self.0.range((path.to_owned(), None)..);
            let beneath = from(grant).take_while(|(path, _)| path.starts_with(grant));
            let above = grant
                .ancestors()
                .flat_map(|dir| from(dir).take_while(move |(path, _)| path == dir));
            let reached = beneath.chain(above).filter_map(|(path, owner)| {
                let owner = owner.filter(|&owner| owner != tenant)?.clone();
                Some(Flaw::Reads { secret: Secret::OfOtherTenant(owner), path: path.clone() })
            });
            found.extend(reached.take(most));
        }
        found
    }
}

/// The files that values come from, resolved. No role of any tenant may read one.
pub(super) struct ValueFiles(BTreeMap<PathBuf, PathBuf>);

impl ValueFiles {
    pub(super) fn of(config: &Config) -> Self {
        let own = config.roles().filter_map(|role| role.isolated());
        let webhooks = config.tenants.values().filter_map(|it| it.webhook.as_ref()?.file.as_ref());
        let named: BTreeSet<_> = own.flat_map(|own| own.outside.files()).chain(webhooks).collect();
        Self(named.into_iter().map(|path| (real_path(path), path.clone())).collect())
    }

    pub(super) fn readable(&self, files: &Files) -> Vec<Flaw> {
        let beneath = |grant| {
            let from = self.0.range::<Path, _>((Bound::Included(grant), Bound::Unbounded));
            from.take_while(move |(real, _)| real.starts_with(grant)).map(|(_, named)| named)
        };
        let found: BTreeSet<_> = files.readable().flat_map(beneath).collect();
        found
            .into_iter()
            .map(|it| Flaw::Reads { secret: Secret::ValueFile, path: it.clone() })
            .collect()
    }
}

/// `sign_ins` is their folder, if the config has any.
pub(super) fn of_gateway(config: &Config, sign_ins: Option<&PathBuf>, files: &Files) -> Vec<Flaw> {
    let keys = config.auth.key_files.iter().map(|key| (Secret::SigningKey, key));
    let keys = keys.chain(sign_ins.map(|folder| (Secret::SignIns, folder)));
    let log = config.audit.iter().filter(|_| config.has_tenants);
    readable(files, keys.chain(log.map(|audit| (Secret::AuditLog, &audit.path))))
}

pub(super) fn of_other_roles(resolved: &ResolvedRole, files: &Files) -> Vec<Flaw> {
    let Some(ours) = resolved.role.isolated() else { return Vec::new() };
    let tenant = resolved.tenant();
    let mut secrets: Vec<_> =
        tenant.env_file.iter().map(|it| (Secret::TenantEnvFile, it)).collect();
    for (name, other) in &tenant.roles {
        let Some(theirs) = other.isolated() else { continue };
        let env_file = theirs.env_file.as_ref().filter(|_| theirs.env_file != ours.env_file);
        secrets.extend(env_file.map(|file| (Secret::RoleEnvFile(name.clone()), file)));
        if theirs.state_dir != ours.state_dir {
            secrets.push((Secret::RoleState(name.clone()), &theirs.state_dir));
        }
    }
    // With tenants, a token's worktree could make it readable again.
    let is_hidden =
        |path| !resolved.config.has_tenants && resolved.usual_spec.hides(&real_path(path));
    readable(files, secrets.into_iter().filter(|(_, path)| !is_hidden(path)))
}

fn readable<'a>(
    files: &Files,
    secrets: impl IntoIterator<Item = (Secret, &'a PathBuf)>,
) -> Vec<Flaw> {
    let found = secrets.into_iter().filter(|(_, path)| files.can_read(&real_path(path)));
    found.map(|(secret, path)| Flaw::Reads { secret, path: path.clone() }).collect()
}
