//! Reads TOML into a [`ConfigFile`], reporting every bad key instead of only the first.

mod advice;

use std::ops::Range;

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::file::ConfigFile;
use super::problem::Report;

/// Each problem costs one more pass over the file.
const MAX_PROBLEMS: usize = 30;

/// What is left once the bad keys are taken out, or `None` if that is nothing of use.
pub(super) fn parse(text: &str, report: &mut Report<'_>) -> Option<ConfigFile> {
    let mut document = DeTable::parse(text)
        .map_err(|error| report.add(error.span(), advice::on_syntax(text, &error)))
        .ok()?;
    report.source.find_secrets(document.get_ref());
    let mut removed: Vec<String> = Vec::new();
    for _ in 0..MAX_PROBLEMS {
        let error = match ConfigFile::deserialize(Deserializer::from(document.clone())) {
            Ok(file) => return Some(file),
            Err(error) => error,
        };
        let entry = error.span().and_then(|span| remove(document.get_mut(), &span));
        // A required key that was taken out for its bad value is not missing from the file.
        match removed.iter().position(|key| error.message() == format!("missing field `{key}`")) {
            Some(index) => drop(removed.swap_remove(index)),
            None => report.add(error.span(), advice::on_value(text, &error, entry.as_ref())),
        }
        removed.push(entry?.key);
    }
    None
}

struct Entry<'text> {
    key: String,
    value: DeValue<'text>,
}

/// Removes the key whose name holds `span`, or else the innermost one whose value does.
fn remove<'text>(table: &mut DeTable<'text>, span: &Range<usize>) -> Option<Entry<'text>> {
    let holds = |outer: Range<usize>| outer.start <= span.start && span.end <= outer.end;
    // Names come first: in `[a.b]`, the span of b's value holds the name `a` too.
    let named = table.keys().find(|key| holds(key.span())).cloned();
    if named.is_none()
        && let Some(entry) =
            table.iter_mut().find_map(|(_, value)| remove_within(value.get_mut(), span))
    {
        return Some(entry);
    }
    // Each table of a `[[list]]` has a span of its own, outside the list's.
    let lists = |value: &DeValue<'_>| match value {
        DeValue::Array(items) => items.iter().any(|item| holds(item.span())),
        _ => false,
    };
    let key = named.or_else(|| {
        let holder = table.iter().find(|(_, value)| holds(value.span()) || lists(value.get_ref()));
        holder.map(|(key, _)| key.clone())
    })?;
    let value = table.remove(&key)?;
    // The other tables of a list may have problems of their own.
    if let DeValue::Array(items) = value.get_ref()
        && items.len() > 1
        && items.iter().any(|item| item.get_ref().is_table() && holds(item.span()))
    {
        let others = items.iter().filter(|item| !holds(item.span())).cloned().collect();
        table.insert(key.clone(), Spanned::new(value.span(), DeValue::Array(others)));
    }
    let value = value.into_inner();
    Some(Entry { key: key.into_inner().into_owned(), value })
}

fn remove_within<'text>(value: &mut DeValue<'text>, span: &Range<usize>) -> Option<Entry<'text>> {
    match value {
        DeValue::Table(table) => remove(table, span),
        DeValue::Array(items) => {
            items.iter_mut().find_map(|item| remove_within(item.get_mut(), span))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests;
