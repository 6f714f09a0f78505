//! What the gateway's own environment says about where things are.

use std::env;
use std::path::{Path, PathBuf};

/// A variable that is set to something. Clients often pass on empty ones.
pub(crate) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    variable(name).map(|path| absolute(Path::new(&path)))
}

/// Expands `~` too, since clients start servers without a shell.
pub(crate) fn absolute(path: &Path) -> PathBuf {
    relative_to(&env::current_dir().unwrap_or_default(), path)
}

pub(crate) fn relative_to(base: &Path, path: &Path) -> PathBuf {
    let joined = path.strip_prefix("~").map_or_else(|_| base.join(path), |rest| home().join(rest));
    joined.components().collect()
}

pub(crate) fn home() -> PathBuf {
    env::home_dir().unwrap_or_default()
}

pub(crate) fn user_config_dir() -> PathBuf {
    path_variable("XDG_CONFIG_HOME").unwrap_or_else(|| home().join(".config")).join("rappmcp")
}

pub(crate) fn cache_dir() -> PathBuf {
    let shared = || path_variable("XDG_CACHE_HOME").unwrap_or_else(|| home().join(".cache"));
    path_variable("RAPPMCP_CACHE").unwrap_or_else(|| shared().join("rappmcp"))
}

pub(crate) fn own_dir() -> PathBuf {
    home().join(".rappmcp")
}

pub(crate) fn default_data_dir() -> PathBuf {
    path_variable("RAPPMCP_DATA_DIR").unwrap_or_else(|| own_dir().join("data"))
}

/// Where this user's gateways and commands leave each other letters, whatever their data folders.
pub(crate) fn mailboxes_dir() -> PathBuf {
    own_dir().join("mailboxes")
}

/// Apps often start servers in `/` or the user's home, which nobody means as a worktree.
/// `found` takes the place of the current folder.
pub(crate) fn worktree(
    found: Option<&Path>,
    data_dir: &Path,
    warnings: &mut Vec<String>,
) -> Option<PathBuf> {
    if let Some(named) = path_variable("SA_WORKTREE") {
        return Some(named);
    }
    let current = found.map(Into::into).or_else(|| env::current_dir().ok())?;
    let home = dunce::canonicalize(home()).unwrap_or_default();
    if data_dir.starts_with(&current) || home.starts_with(&current) {
        warnings.push(format!(
            "{} holds the gateway's own state, so it is no worktree and calls start in their \
             HOME; start in a checkout or set SA_WORKTREE",
            current.display()
        ));
        return None;
    }
    Some(current)
}
