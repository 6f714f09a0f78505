//! The four roles that need no config.

use std::sync::LazyLock;

use toml::Spanned;

use super::file::{ConfigFile, RoleTable};
use super::{Pattern, Role, Span};
use crate::model::WORKSPACE_TOOLS;

pub(super) const PREFIX: &str = "stock:";

pub(super) static FILE: LazyLock<ConfigFile> = LazyLock::new(|| {
    let mut file: ConfigFile = toml::from_str(include_str!("../../config/stock.toml"))
        .expect("stock.toml is a valid config");
    // An heir keeps these patterns, and their spans would point into its own file.
    for timeouts in file.roles.values_mut().filter_map(|role| role.get_mut().timeouts.as_mut()) {
        let all = timeouts.drain().map(|(tools, limit)| (unwritten(tools.into_inner()), limit));
        *timeouts = all.collect();
    }
    file
});

pub(super) fn role(name: &str) -> Option<&'static RoleTable> {
    FILE.roles.get(name.strip_prefix(PREFIX)?).map(Spanned::get_ref)
}

pub(crate) fn is_stock_role(name: &str) -> bool {
    FILE.roles.contains_key(name)
}

/// A tool from PATH may replace a stock tool, but must not hand that name to a role without it.
/// The later tools' names were free before, and stay so.
pub(super) fn deny_other_roles_tools(role: &mut Role) {
    let has = |name| role.workspace.iter().any(|spec| spec.name == name);
    let others = WORKSPACE_TOOLS.iter().filter(|spec| spec.is_from_first_release());
    let others = others.map(|spec| spec.name).filter(|&name| !has(name));
    role.deny =
        others.filter_map(|name| Pattern::try_from(name.to_owned()).ok()).map(unwritten).collect();
}

fn unwritten(pattern: Pattern) -> Spanned<Pattern> {
    Spanned::new(Span::default(), pattern)
}
