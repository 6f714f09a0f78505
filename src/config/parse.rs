//! Reads TOML into a [`ConfigFile`], reporting every bad key instead of only the first.

use std::ops::Range;

use serde::Deserialize;
use toml::de::{DeTable, DeValue, Deserializer};

use super::file::ConfigFile;
use super::problem::Report;
use crate::names::suggest;

/// Each problem costs one more pass over the file.
const MAX_PROBLEMS: usize = 30;

/// What is left once the bad keys are taken out, or `None` if that is nothing of use.
pub(super) fn parse(text: &str, report: &mut Report<'_>) -> Option<ConfigFile> {
    let mut document = DeTable::parse(text)
        .map_err(|error| report.add(error.span(), format!("this is not TOML: {}", error.message())))
        .ok()?;
    for _ in 0..MAX_PROBLEMS {
        let error = match ConfigFile::deserialize(Deserializer::from(document.clone())) {
            Ok(file) => return Some(file),
            Err(error) => error,
        };
        let key = error.span().and_then(|span| remove(document.get_mut(), &span));
        report.add(error.span(), reword(key.as_deref(), error.message()));
        key?;
    }
    None
}

/// Removes the innermost key whose name or value holds `span`, and returns it.
fn remove(table: &mut DeTable<'_>, span: &Range<usize>) -> Option<String> {
    if let Some(key) = table.iter_mut().find_map(|(_, value)| remove_within(value.get_mut(), span))
    {
        return Some(key);
    }
    let holds = |outer: Range<usize>| outer.start <= span.start && span.end <= outer.end;
    let (key, _) = table.iter().find(|(key, value)| holds(key.span()) || holds(value.span()))?;
    let key = key.clone();
    table.remove(&key);
    Some(key.into_inner().into_owned())
}

fn remove_within(value: &mut DeValue<'_>, span: &Range<usize>) -> Option<String> {
    match value {
        DeValue::Table(table) => remove(table, span),
        DeValue::Array(items) => {
            items.iter_mut().find_map(|item| remove_within(item.get_mut(), span))
        }
        _ => None,
    }
}

/// Serde speaks of fields, sequences and maps; people wrote keys, lists and tables.
fn reword(key: Option<&str>, message: &str) -> String {
    let Some(key) = key else { return message.to_owned() };
    if let Some(expected) = message.strip_prefix(&format!("unknown field `{key}`")) {
        let known = expected.split('`').skip(1).step_by(2);
        return format!("unknown key `{key}`; {}", suggest(key, known));
    }
    if let Some(rest) = message.strip_prefix("unknown variant `") {
        let mut quoted = rest.split('`').step_by(2);
        let typed = quoted.next().unwrap_or_default();
        return format!("`{key}` cannot be {typed:?}; {}", suggest(typed, quoted));
    }
    let message = message
        .replace("expected a sequence", &format!("expected a list, as in {key} = [\"...\"]"))
        .replace("expected a map", "expected a table")
        .replace("a nonzero u16", "a whole number from 1 to 65535")
        .replace("invalid type: sequence", "found a list")
        .replace("invalid type:", "found")
        .replace("missing field", "missing key");
    format!("`{key}`: {message}")
}
