//! Whether a role that can change some code would gain anything by it.

use std::path::Path;

use super::finding::Control;
use crate::config::{Binding, IsolatedEnv, Role};
use crate::model::{Network, TenantRole};
use crate::sandbox::ResolvedRole;
use crate::sys::paths::real_path;

/// With no tenants, a tool's code matters only where a role with more rights runs it.
pub(super) fn may_gain(writer: &ResolvedRole, control: Control, path: &Path) -> bool {
    let runs_it = |role: &Role| match control {
        Control::ServedFolder => role.folders.iter().any(|folder| folder.path == path),
        _ => role.programs.iter().any(|program| program.get_ref().program == path),
    };
    let mut others = writer.tenant().roles.iter().filter(|(_, role)| runs_it(role));
    writer.config.has_tenants
        || !matches!(control, Control::ServedFolder | Control::Program)
        || others.any(|(name, _)| {
            let named = TenantRole { role: name.clone(), ..writer.tenant_role.clone() };
            ResolvedRole::of(&writer.config, &named)
                .is_none_or(|other| !holds_all_of(writer, &other))
        })
}

/// Leaves aside the other role's own state, which is for its tools to write.
fn holds_all_of(ours: &ResolvedRole, theirs: &ResolvedRole) -> bool {
    let [Some((own, files)), Some((other, other_files))] =
        [ours, theirs].map(|it| it.role.isolated().zip(it.usual_spec.confinement.files.as_ref()))
    else {
        return false;
    };
    let state = real_path(&other.state_dir);
    let binds_token = |it: &ResolvedRole| it.role.bind.values().any(Binding::holds_auth_token);
    other_files.readable().all(|path| files.can_read(path) || path.starts_with(&state))
        && other_files.write.iter().all(|path| files.can_write(path) || path.starts_with(&state))
        && reaches_all_of(own, other)
        && other
            .variables
            .iter()
            .all(|(name, value)| name.to_str().and_then(|it| own.variables.get(it)) == Some(value))
        && own.limits.hide.0.iter().all(|list| other.limits.hide.0.contains(list))
        && (binds_token(ours) || !binds_token(theirs))
}

fn reaches_all_of(ours: &IsolatedEnv, theirs: &IsolatedEnv) -> bool {
    match (&ours.limits.network, &theirs.limits.network) {
        (_, Network::Closed) => true,
        (_, Network::Hosts(list)) if !list.secrets.is_empty() => {
            ours.limits.network == theirs.limits.network
        }
        (Network::Open, _) => true,
        (Network::Ports(own), Network::Ports(other)) => other.iter().all(|port| own.contains(port)),
        (Network::Hosts(own), Network::Hosts(other)) => {
            (own.private_network || !other.private_network)
                && other.hosts.iter().all(|it| own.hosts.contains(it))
        }
        _ => false,
    }
}
