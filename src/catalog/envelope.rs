//! What a role's processes are given.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use crate::config::{Config, Environment, Role, Seat, Tenant};
use crate::executor::{Envelope, Variables, os};

/// A seat as one version of the config defines it.
pub(super) struct Grant<'a> {
    pub(super) config: &'a Config,
    pub(super) seat: &'a Seat,
    pub(super) tenant: &'a Tenant,
    pub(super) role: &'a Role,
}

impl Grant<'_> {
    pub(super) fn envelope(&self, worktree: Option<&Path>) -> Envelope {
        let mut env = Variables::default();
        let background = self.role.background;
        let (variables, path, state_dir) = match &self.role.environment {
            Environment::Own { variables, path, state_dir } => (variables, path, state_dir),
            Environment::Inherited { data_dir } => {
                env.extend(env::vars_os().filter(|(name, _)| name != "RAPPMCP_TOKEN"));
                env.set("RAPPMCP_DATA_DIR", data_dir);
                let cwd = env::current_dir().unwrap_or_else(|_| data_dir.clone());
                return Envelope { env, cwd, private_dirs: vec![data_dir.clone()], background };
            }
        };

        env.extend(env::vars_os().filter(|(name, _)| is_needed_by_all(name)));
        env.extend(variables.iter());
        let first = path.iter().filter_map(|place| place.within(worktree));
        let rest = env.get("PATH").into_iter().flat_map(env::split_paths);
        if let Ok(joined) = env::join_paths(first.chain(rest)) {
            env.set("PATH", joined);
        }

        let [home, data, tmp] = ["home", "data", "tmp"].map(|name| state_dir.join(name));
        env.extend(os::HOME_VARIABLES.iter().map(|name| (name, &home)));
        env.extend(os::TEMP_VARIABLES.iter().map(|name| (name, &tmp)));
        env.set("RAPPMCP_DATA_DIR", &data);
        env.set("RAPPMCP_TENANT", self.seat.tenant.as_str());
        env.set("SA_ROLE", self.seat.role.as_str());
        env.set("SA_PROJECT_ROOT", &self.config.project_root);
        env.extend(worktree.map(|worktree| ("SA_WORKTREE", worktree)));
        env.extend(self.tenant.server_url.as_ref().map(|url| ("SA_SERVER_URL", url)));
        let cwd = worktree.unwrap_or(&home).to_owned();
        Envelope { env, cwd, private_dirs: vec![home, data, tmp], background }
    }
}

fn is_needed_by_all(name: &OsString) -> bool {
    let name = name.to_string_lossy().to_uppercase();
    matches!(name.as_str(), "PATH" | "LANG" | "LANGUAGE" | "TZ")
        || name.starts_with("LC_")
        || os::PLATFORM_VARIABLES.contains(&name.as_str())
}
