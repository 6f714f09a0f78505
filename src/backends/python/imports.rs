//! Guesses what a Python file imports. A wrong guess costs only speed.

use std::collections::BTreeSet;

/// These stand for the parts of the worker that enforce a lock, and that keep it for later calls.
pub(super) const LOCKED: &str = "LOCKED";
pub(super) const KEPT: &str = "KEPT";

/// More than any real file has.
const MAX_NAMES: usize = 200;
const MAX_NAME_LENGTH: usize = 64;

pub(super) fn of(source: &str) -> Vec<String> {
    let mut modules = BTreeSet::new();
    for line in source.lines().map(|line| line.trim_start_matches([' ', '\t', '\u{feff}'])) {
        // The worker itself needs these two for such a file.
        if line.starts_with("async def ") {
            modules.insert("asyncio".to_owned());
        } else if line.starts_with("TOOLS") {
            modules.insert("TOOLS".to_owned());
        } else if let Some(names) = line.strip_prefix("import ") {
            modules.extend(first_words(names).map(str::to_owned));
        } else if let Some(rest) = line.strip_prefix("from ")
            && let Some((package, names)) = rest.split_once(" import ")
        {
            // As in `from urllib import request`; classes start with a capital.
            let submodules = first_words(names).filter(|name| name.starts_with(char::is_lowercase));
            modules.extend(submodules.map(|name| format!("{package}.{name}")));
            modules.insert(package.to_owned());
        }
    }
    let is_name = |name: &String| {
        name.len() <= MAX_NAME_LENGTH
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(&byte))
    };
    modules.into_iter().filter(is_name).take(MAX_NAMES).collect()
}

fn first_words(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').filter_map(|item| item.split_whitespace().next())
}

#[cfg(test)]
mod tests;
