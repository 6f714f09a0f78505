//! Follows `extends`.

use std::collections::BTreeMap;

use toml::Spanned;

use crate::config::file::RoleTable;
use crate::config::problem::Report;
use crate::config::{Version, stock};
use crate::model::names::{RoleName, suggest};

/// Each role walks its whole chain, so a long one would take minutes to load.
const MAX_ANCESTORS: usize = 32;

/// The role `name` with all that it inherits.
pub(super) fn merged(
    name: &RoleName,
    roles: &BTreeMap<RoleName, Spanned<RoleTable>>,
    version: Version,
    report: &mut Report<'_>,
) -> RoleTable {
    let mut merged = roles[name].get_ref().clone();
    let mut chain = vec![name.as_str()];
    let mut next = &roles[name].get_ref().extends;
    while let Some(extends) = next {
        let parent_name = extends.get_ref().as_str();
        let Some(parent) =
            roles.get(parent_name).map(Spanned::get_ref).or_else(|| stock::role(parent_name))
        else {
            let stock_names: Vec<_> =
                stock::FILE.roles.keys().map(|name| format!("{}{name}", stock::PREFIX)).collect();
            let hint = suggest(
                parent_name,
                roles.keys().map(RoleName::as_str).chain(stock_names.iter().map(String::as_str)),
            );
            report.add(
                extends.span(),
                format!("`extends`: there is no role `{parent_name}`; {hint}"),
            );
            break;
        };
        if chain.contains(&parent_name) {
            // Each role of the cycle gets here; the first in name order speaks for them all.
            if chain.iter().min() == Some(&name.as_str()) && parent_name == name.as_str() {
                let cycle = format!("{} -> {name}", chain.join(" -> "));
                report.add(extends.span(), format!("`extends` forms a cycle: {cycle}; remove one"));
            }
            break;
        }
        if chain.len() > MAX_ANCESTORS {
            let why =
                format!("`extends` can chain {MAX_ANCESTORS} deep at most; shorten this chain");
            report.add(extends.span(), why);
            break;
        }
        chain.push(parent_name);
        let mut inherited = parent.clone();
        // A stock role's keys have no line in this file, so a problem with one is shown here.
        if parent_name.starts_with(stock::PREFIX) {
            inherited.level =
                inherited.level.map(|level| Spanned::new(extends.span(), level.into_inner()));
            inherited.add_workspace.retain(|_| version >= Version::Two);
        }
        merged = merged.over(inherited);
        next = &parent.extends;
    }
    merged
}
