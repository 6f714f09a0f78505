//! Finds the servers or the programs that a role names.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use toml::Spanned;

use crate::config::problem::Report;
use crate::model::names::suggest;

/// Each once. `None` among the `tables` stands for one whose mistakes have been reported.
pub(super) fn pick<Name: Ord + Borrow<str>, T: Clone + PartialEq>(
    key: &str,
    names: &[Spanned<Name>],
    tables: &BTreeMap<Name, Option<T>>,
    report: &mut Report<'_>,
) -> Vec<T> {
    let mut picked = Vec::new();
    for name in names {
        let text: &str = name.get_ref().borrow();
        match tables.get(text) {
            Some(found) => picked.extend(found.clone().filter(|it| !picked.contains(it))),
            None => {
                let hint = suggest(text, tables.keys().map(Borrow::borrow));
                report.add(name.span(), format!("`{key}`: there is no [{key}.{text}]; {hint}"));
            }
        }
    }
    picked
}
