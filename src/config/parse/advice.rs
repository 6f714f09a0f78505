//! Turns the errors of the TOML parser and of serde into what to change in the file.

use toml::de::{DeValue, Error};

use super::Entry;
use crate::config::file::{ConfigFile, RoleTable};
use crate::config::schema::keys_of;
use crate::config::values::BACKSLASHES;
use crate::model::names::suggest;

/// The parser guesses a bare value's type from its first character.
const UNQUOTED: [&str; 4] =
    ["string values must be quoted", "invalid boolean", "invalid float", "invalid mantissa"];
const BAD_ESCAPE: [&str; 2] = ["missing escaped value", "too few unicode value digits"];

/// Quotes no value, since a line that cannot be read may hold a secret.
pub(super) fn on_syntax(text: &str, error: &Error) -> String {
    let message = error.message();
    let is_any = |starts: &[&str]| starts.iter().any(|start| message.starts_with(start));
    let culprit = error.span().and_then(|span| text.get(span)).unwrap_or_default();
    let advice = if message == "duplicate key" {
        return match header_at(text, error) {
            Some(header) => format!("{header} is already defined; merge the two, or rename one"),
            None => format!("`{culprit}` is set twice; keep one"),
        };
    } else if is_any(&UNQUOTED) && culprit.starts_with(['“', '”', '‘', '’']) {
        "these quotes are curly; type straight ones, as in \"read-only\""
    } else if is_any(&UNQUOTED) {
        "text needs quotes, as in \"read-only\" or \"30s\"; only numbers, true and false go without"
    } else if is_any(&BAD_ESCAPE) {
        BACKSLASHES
    } else if is_any(&["invalid basic string", "invalid literal string"]) {
        "text in quotes must end with the same quote, on the same line"
    } else if is_any(&["missing comma between array elements"]) {
        "a list lacks a comma between two items, or its closing `]`, on this line or the one before"
    } else if is_any(&["key with no value"]) {
        "write a setting as `key = value`, and start a comment with `#`"
    } else {
        message
    };
    format!("this is not TOML: {advice}")
}

/// Serde speaks of fields, sequences and maps; people wrote keys, lists and tables.
pub(super) fn on_value(text: &str, error: &Error, entry: Option<&Entry<'_>>) -> String {
    let message = &*error.message().replace("expected a map", "expected a table");
    let Some(entry @ Entry { key, value }) = entry else { return message.to_owned() };
    if let Some(expected) = message.strip_prefix(&format!("unknown field `{key}`")) {
        let known: Vec<_> = expected.split('`').skip(1).step_by(2).collect();
        let advice = proper_place(entry, &known).unwrap_or_else(|| suggest(key, known));
        return format!("unknown key `{key}`; {advice}");
    }
    if let Some(rest) = message.strip_prefix("unknown variant `") {
        let mut quoted = rest.split('`').step_by(2);
        let typed = quoted.next().unwrap_or_default();
        return format!("`{key}` cannot be {typed:?}; {}", suggest(typed, quoted));
    }
    if let Some(header) = header_at(text, error) {
        let name = header.trim_matches(['[', ']']);
        if matches!(key.as_str(), "rules" | "issuers") && message.ends_with("expected a sequence") {
            return format!("`{key}` is a list of tables; write [[{name}]], with double brackets");
        }
        if header.starts_with("[[") && message.starts_with("invalid type") {
            return format!(
                "{header} makes a list of tables; write [{name}], with single brackets"
            );
        }
    }
    // Text in the place of a table is often the very secret that the table would keep out.
    if let Some((_, table)) = message.rsplit_once(", expected a table").filter(|_| value.is_str()) {
        return format!("`{key}`: found text, expected a table{table}");
    }
    let item = value.as_str().unwrap_or("...");
    let message = message
        .replace("expected a sequence", &format!("expected a list, as in {key} = [{item:?}]"))
        .replace("expected a boolean", "expected true or false, without quotes")
        .replace("expected u32", "expected a whole number")
        .replace("wanted string or table", "expected text in quotes")
        .replace("a nonzero u32", "a whole number above zero")
        .replace("a nonzero u16", "a whole number from 1 to 65535")
        .replace("invalid type: sequence", "found a list")
        .replace("invalid type: map", "found a table")
        .replace("invalid type:", "found")
        .replace("invalid value:", "found")
        .replace("missing field", "missing key");
    format!("`{key}`: {message}")
}

/// Where an entry belongs, if it is spelt right but is in the wrong table: the one that has `known`.
fn proper_place(Entry { key, value }: &Entry<'_>, known: &[&str]) -> Option<String> {
    let (top, role) = (keys_of::<ConfigFile>(), keys_of::<RoleTable>());
    if role == known && top.contains(key) {
        return Some("it belongs at the top of the file, before the first [table]".to_owned());
    }
    if top != known {
        return None;
    }
    if role.contains(key) {
        return Some("it belongs to a role, under a line such as [roles.reviewer]".to_owned());
    }
    let DeValue::Table(table) = value else { return None };
    let is_role_key = |name: &str| role.iter().any(|known| known == name);
    let is_role = !table.is_empty() && table.keys().all(|name| is_role_key(name.get_ref()));
    is_role.then(|| format!("to define a role, write [roles.{key}]"))
}

/// The `[table]` or `[[table]]` line that `error` is on, if it is on one.
fn header_at<'text>(text: &'text str, error: &Error) -> Option<&'text str> {
    let start = text.get(..error.span()?.start)?.rfind('\n').map_or(0, |end| end + 1);
    let line = text[start..].split(['\n', '#']).next()?.trim();
    (line.starts_with('[') && line.ends_with(']')).then_some(line)
}
