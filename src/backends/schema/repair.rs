//! One sloppy schema can end a client's whole conversation. This repairs those whose meaning is
//! plain, and refuses those that clients are known to reject.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::model::names::is_name_character;

const COMBINATORS: [&str; 3] = ["oneOf", "anyOf", "allOf"];
const MAX_KEY_LENGTH: usize = 64;

type Schema = Map<String, Value>;

/// Says what it repaired, or why the tool cannot be listed.
pub(in crate::backends) fn repair(root: &mut Schema) -> Result<Vec<String>, String> {
    if let Some(keyword) = COMBINATORS.iter().find(|keyword| root.contains_key(**keyword)) {
        return Err(format!(
            "its schema has `{keyword}` at the root, which Claude Code rejects; move it into a property"
        ));
    }
    let mut repairs = Vec::new();
    visit(root, &mut repairs)?;
    repairs.sort();
    repairs.dedup();
    Ok(repairs)
}

fn visit(schema: &mut Schema, repairs: &mut Vec<String>) -> Result<(), String> {
    repair_type(schema, repairs)?;
    // A property's own has been lifted already. Anywhere else it has no meaning.
    if schema.get("required").is_some_and(Value::is_boolean) {
        schema.shift_remove("required");
        repairs.push("a true or false `required` outside a property is left out".to_owned());
    }
    let mut keys =
        schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys);
    let is_portable = |key: &&String| {
        (1..=MAX_KEY_LENGTH).contains(&key.len())
            && key.chars().all(|c| is_name_character(c) || c == '.')
    };
    if let Some(key) = keys.find(|key| !is_portable(key)) {
        return Err(format!(
            "Claude Code rejects its argument name {key:?}; use 1 to {MAX_KEY_LENGTH} ASCII letters, digits, `_`, `.` and `-`"
        ));
    }
    lift_required(schema, repairs);
    // Only these keywords hold schemas. A `default` or an `enum` holds data that may look like one.
    for (keyword, value) in schema {
        let inner: Vec<&mut Value> = match (keyword.as_str(), value) {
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
            _ => continue,
        };
        inner
            .into_iter()
            .filter_map(Value::as_object_mut)
            .try_for_each(|inner| visit(inner, repairs))?;
    }
    Ok(())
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
