//! Reports on who can do what. Every verdict in them is `policy`'s; nothing here calls a tool.

pub(crate) mod diff;
pub(crate) mod explanation;
mod limits;
pub(crate) mod matrix;
mod rights;

use crate::config::{Role, Rule};

fn rules_for<'a>(role: &'a Role, tool: &str) -> impl Iterator<Item = &'a Rule> {
    role.rules.iter().filter(move |rule| rule.tool.get_ref().matches(tool))
}
