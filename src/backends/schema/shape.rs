//! The least that a tool's input schema must be.

use serde_json::{Map, Value};

/// Refuses the shapes that would make a client reject the whole tool list.
pub(in crate::backends) fn checked(parameters: &Value) -> Result<Map<String, Value>, &'static str> {
    let mut schema = match parameters {
        Value::Object(schema) => schema.clone(),
        Value::Null => Map::new(),
        _ => return Err("its parameters must be a JSON Schema, as a dict"),
    };
    if schema.is_empty() {
        schema.extend([("type".into(), "object".into()), ("properties".into(), Map::new().into())]);
    }
    if schema.entry("type").or_insert("object".into()) != "object" {
        return Err("its parameters must have \"type\": \"object\"");
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        // Both mean any value, and some clients take only the second.
        properties.values_mut().filter(|it| **it == true).for_each(|it| *it = Map::new().into());
    }
    let all_schemas = |all: &Map<String, Value>| all.values().all(Value::is_object);
    if schema.get("properties").is_some_and(|value| !value.as_object().is_some_and(all_schemas)) {
        return Err("its parameters' \"properties\" must map each name to a dict");
    }
    let all_names = |all: &Vec<Value>| all.iter().all(Value::is_string);
    if schema.get("required").is_some_and(|value| !value.as_array().is_some_and(all_names)) {
        return Err("its parameters' \"required\" must be a list of names");
    }
    drop_header_marks(&mut schema);
    Ok(schema)
}

/// The mark promises that a header is checked against the argument, and we check none.
pub(in crate::backends) fn drop_header_marks(schema: &mut Map<String, Value>) {
    schema.retain(|keyword, _| keyword != "x-mcp-header");
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().filter_map(Value::as_object_mut).for_each(drop_header_marks);
    }
}

#[cfg(test)]
mod tests;
