//! One sloppy schema can end a client's whole conversation. This repairs those whose meaning is
//! plain, and refuses those that clients are known to reject.

use std::collections::HashSet;

use memchr::memmem;
use serde_json::{Map, Value};

use crate::model::MASK;
use crate::model::names::is_name_character;

const MAX_KEY_LENGTH: usize = 64;
/// These have their own rules for what is repaired here.
const OLD_DRAFTS: [&str; 4] = ["draft-04", "draft-06", "draft-07", "2019-09"];

type Schema = Map<String, Value>;

/// Says what it repaired.
pub(in crate::backends) fn repair(root: &mut Schema) -> Result<Vec<String>, String> {
    let named = root.get("$schema").and_then(Value::as_str).unwrap_or_default();
    let draft = OLD_DRAFTS.into_iter().find(|draft| named.contains(draft));
    let mut repairs = Vec::new();
    visit(root, draft, &mut repairs)?;
    repairs.sort();
    repairs.dedup();
    Ok(repairs)
}

/// Names further in may be anything.
pub(in crate::backends) fn check_argument_names(root: &Schema) -> Result<(), String> {
    let mut keys =
        root.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys);
    let is_portable = |key: &&String| {
        (1..=MAX_KEY_LENGTH).contains(&key.len())
            && key.chars().all(|c| is_name_character(c) || c == '.')
    };
    keys.find(|key| !is_portable(key)).map_or(Ok(()), |key| {
        Err(match memmem::find(key.as_bytes(), MASK) {
            Some(_) => format!("the value of a secret is part of its argument name {key:?}; give that secret a longer value"),
            None => format!("Claude Code rejects its argument name {key:?}; use 1 to {MAX_KEY_LENGTH} ASCII letters, digits, `_`, `.` and `-`"),
        })
    })
}

/// Only these keywords hold schemas. A `default` or an `enum` holds data that may look like one.
pub(super) fn each_inner(schema: &mut Schema) -> impl Iterator<Item = &mut Schema> {
    let inner = schema.iter_mut().flat_map(|(keyword, value)| match (keyword.as_str(), value) {
        (
            "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions",
            Value::Object(named),
        ) => named.values_mut().collect(),
        ("oneOf" | "anyOf" | "allOf" | "prefixItems" | "items", Value::Array(listed)) => {
            listed.iter_mut().collect()
        }
        ("items" | "contains" | "additionalItems" | "unevaluatedItems", one)
        | ("additionalProperties" | "unevaluatedProperties" | "propertyNames", one)
        | ("not" | "if" | "then" | "else", one) => vec![one],
        _ => Vec::new(),
    });
    inner.filter_map(Value::as_object_mut)
}

fn visit(
    schema: &mut Schema,
    draft: Option<&str>,
    repairs: &mut Vec<String>,
) -> Result<(), String> {
    if draft.is_none() && schema.get("items").is_some_and(Value::is_array) {
        let (first, rest) = (schema.shift_remove("items"), schema.shift_remove("additionalItems"));
        schema.extend(first.map(|it| ("prefixItems".to_owned(), it)));
        schema.insert("items".to_owned(), rest.unwrap_or(Map::new().into()));
        repairs.push("a list of `items` is served as `prefixItems`".to_owned());
    }
    if draft != Some(OLD_DRAFTS[0]) {
        repair_bounds(schema, repairs);
    }
    repair_type(schema, repairs)?;
    // A property's own has been lifted already. Anywhere else it has no meaning.
    if schema.get("required").is_some_and(Value::is_boolean) {
        schema.shift_remove("required");
        repairs.push("a true or false `required` outside a property is left out".to_owned());
    }
    lift_required(schema, repairs);
    if let Some(Value::String(pattern)) = schema.get_mut("pattern")
        && let Some(escaped) = with_hyphens_escaped(pattern)
    {
        *pattern = escaped;
        repairs.push("a `-` after a class such as `\\w` in a `pattern` is escaped".to_owned());
    }
    each_inner(schema).try_for_each(|inner| visit(inner, draft, repairs))
}

/// As in `[\w-\.]`. JavaScript takes it for a hyphen, and stricter engines for a range.
fn with_hyphens_escaped(pattern: &str) -> Option<String> {
    let (mut mended, mut letters) = (String::new(), pattern.chars().peekable());
    let (mut is_in_brackets, mut follows_class) = (false, false);
    while let Some(letter) = letters.next() {
        if follows_class && letter == '-' && letters.peek().is_some_and(|&next| next != ']') {
            mended.push('\\');
        }
        let escaped = letters.next_if(|_| letter == '\\');
        mended.extend([letter].into_iter().chain(escaped));
        is_in_brackets = letter == '[' || is_in_brackets && letter != ']';
        follows_class = is_in_brackets && escaped.is_some_and(|it| "wdsWDS".contains(it));
    }
    (mended != pattern).then_some(mended)
}

/// Draft 4 said with true or false whether a bound itself is allowed.
fn repair_bounds(schema: &mut Schema, repairs: &mut Vec<String>) {
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        let Some(&Value::Bool(is_exclusive)) = schema.get(flag) else { continue };
        schema.shift_remove(flag);
        let moved = is_exclusive.then(|| schema.shift_remove(bound)).flatten();
        schema.extend(moved.map(|number| (flag.to_owned(), number)));
        repairs.push(format!("a true or false `{flag}` is served as a number"));
    }
}

fn repair_type(schema: &mut Schema, repairs: &mut Vec<String>) -> Result<(), String> {
    let names = match schema.get_mut("type") {
        Some(Value::Array(names)) => names.as_mut_slice(),
        Some(name) => std::slice::from_mut(name),
        None => return Ok(()),
    };
    for name in names.iter_mut() {
        let proper = name.as_str().and_then(json_type).ok_or_else(|| {
            format!(
                "its schema has the type {name}, which JSON Schema does not; use string, integer, number, boolean, array, object or null"
            )
        })?;
        if name != proper && proper != "any" {
            repairs.push(format!("the type {name} is served as \"{proper}\""));
            *name = proper.into();
        }
    }
    let is = |wanted: &str| {
        names.iter().any(|name| name.as_str().is_some_and(|it| it.eq_ignore_ascii_case(wanted)))
    };
    let (is_array, is_any) = (is("array"), is("any"));
    if is_any {
        repairs.push("the type \"any\" is left out".to_owned());
        schema.shift_remove("type");
    } else if is_array && !schema.contains_key("items") {
        repairs.push("an array with no `items` is served with `items: {}`".to_owned());
        schema.insert("items".to_owned(), Map::new().into());
    }
    // `["list", "tuple"]` has become one type twice, which JSON Schema forbids.
    if let Some(Value::Array(names)) = schema.get_mut("type") {
        let (mut seen, listed) = (HashSet::new(), names.len());
        names.retain(|name| seen.insert(name.clone()));
        if names.len() < listed {
            repairs.push("a type that is listed twice is served once".to_owned());
        }
    }
    Ok(())
}

fn json_type(name: &str) -> Option<&'static str> {
    Some(match name.to_ascii_lowercase().as_str() {
        "string" | "str" | "text" => "string",
        "integer" | "int" => "integer",
        "number" | "float" | "double" => "number",
        "boolean" | "bool" => "boolean",
        "array" | "list" | "tuple" => "array",
        "object" | "dict" => "object",
        "null" | "none" => "null",
        "any" => "any",
        _ => return None,
    })
}

/// Draft 3 marked a property as required inside it; since then its parent lists it.
fn lift_required(schema: &mut Schema, repairs: &mut Vec<String>) {
    let mut required = Vec::new();
    for (name, property) in
        schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten()
    {
        if let Some(property) = property.as_object_mut()
            && let Some(&Value::Bool(is_required)) = property.get("required")
        {
            property.shift_remove("required");
            repairs.push(format!(
                "`required` inside the property `{name}` is moved to its parent's list"
            ));
            required.extend(is_required.then(|| Value::from(name.as_str())));
        }
    }
    if !required.is_empty()
        && let Value::Array(listed) = schema.entry("required").or_insert(Value::Array(Vec::new()))
    {
        required.retain(|name| !listed.contains(name));
        listed.extend(required);
    }
}

#[cfg(test)]
mod tests;
