//! The four roles that need no config.

use std::sync::LazyLock;

use super::file::{ConfigFile, RoleTable};
use super::{Pattern, Role};
use crate::model::WORKSPACE_TOOLS;

pub(super) const PREFIX: &str = "stock:";

pub(super) static FILE: LazyLock<ConfigFile> = LazyLock::new(|| {
    toml::from_str(include_str!("../../config/stock.toml")).expect("stock.toml is a valid config")
});

pub(super) fn role(name: &str) -> Option<&'static RoleTable> {
    FILE.roles.get(name.strip_prefix(PREFIX)?)
}

/// A tool from PATH may replace a stock tool, but must not hand that name to a role without it.
pub(super) fn deny_other_roles_tools(role: &mut Role) {
    let has = |name| role.workspace.iter().any(|spec| spec.name == name);
    let others = WORKSPACE_TOOLS.iter().map(|spec| spec.name).filter(|&name| !has(name));
    role.deny = others
        .filter_map(|name| Pattern::try_from(name.to_owned()).ok())
        .map(|name| toml::Spanned::new(0..0, name))
        .collect();
}
