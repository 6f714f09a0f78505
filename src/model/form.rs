//! A form as SDKs write it, in the few kinds of field that MCP lets a client be asked.

use rmcp::model::PrimitiveSchemaDefinition;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::sys::json::{as_text, ref_target};

const FORMATS: [&str; 4] = ["email", "uri", "date", "date-time"];

/// Fails with the name of a field that no client could show.
pub(super) fn as_allowed(form: &Value) -> Result<Value, String> {
    let field = |(name, written): (&String, &Value)| {
        let field = shown(meant(written, form));
        PrimitiveSchemaDefinition::deserialize(&field).map_err(|_| name.clone())?;
        Ok((name.clone(), field))
    };
    let fields = form["properties"].as_object().into_iter().flatten().map(field);
    let mut allowed = form.as_object().cloned().unwrap_or_default();
    allowed.insert("properties".into(), fields.collect::<Result<_, String>>()?);
    allowed.insert("type".into(), "object".into());
    Ok(allowed.into())
}

/// Undoes that for the answers. Not every client fills in defaults, and servers count on them.
pub(super) fn as_asked(mut answers: Map<String, Value>, form: &Value) -> Map<String, Value> {
    for (name, written) in form["properties"].as_object().into_iter().flatten() {
        let field = meant(written, form);
        let mut choices = field["enum"].as_array().into_iter().flatten();
        let value = match answers.get(name) {
            None => field.get("default").cloned(),
            Some(Value::String(text)) if is_free_list(&field) => {
                Some(text.split(',').map(str::trim).filter(|it| !it.is_empty()).collect())
            }
            Some(given) => choices.find(|choice| *given == as_text(choice)).cloned(),
        };
        answers.extend(value.map(|value| (name.clone(), value)));
    }
    answers
}

/// Without references, and without null as one of its types.
fn meant(written: &Value, form: &Value) -> Value {
    let mut field = written.as_object().cloned().unwrap_or_default();
    let branches = field.get("anyOf").and_then(Value::as_array).into_iter().flatten();
    if let [only] = &Vec::from_iter(branches.filter(|it| it["type"] != "null").cloned())[..] {
        field.shift_remove("anyOf");
        field.extend(only.as_object().cloned().unwrap_or_default());
    }
    let reference = field.shift_remove("$ref");
    let target = reference.and_then(|it| ref_target(form, &it)?.as_object());
    for (keyword, value) in target.into_iter().flatten() {
        field.entry(keyword).or_insert_with(|| value.clone());
    }
    if let Some(Value::Array(types)) = field.get("type") {
        let first = types.iter().find(|it| *it != "null").cloned();
        field.insert("type".into(), first.unwrap_or_default());
    }
    field.retain(|keyword, it| {
        !it.is_null() && (keyword != "format" || FORMATS.iter().any(|known| it == known))
    });
    field.into()
}

fn shown(mut field: Value) -> Value {
    if is_free_list(&field) {
        let about = format!(
            "{} Separate them with commas.",
            field["description"].as_str().unwrap_or_default()
        );
        return json!({ "type": "string", "title": field["title"], "description": about.trim() });
    }
    if let Some(choices) = field["enum"].as_array() {
        field["enum"] = choices.iter().filter(|it| !it.is_null()).map(as_text).collect();
        field["type"] = "string".into();
        field.get_mut("default").into_iter().for_each(|it| *it = as_text(it).into());
    }
    for choice in field.get_mut("oneOf").and_then(Value::as_array_mut).into_iter().flatten() {
        if choice.is_object() && choice["title"].is_null() {
            choice["title"] = choice["const"].clone();
        }
    }
    field
}

fn is_free_list(field: &Value) -> bool {
    field["type"] == "array"
        && field["items"]["type"] == "string"
        && field["items"]["enum"].is_null()
        && field["items"]["anyOf"].is_null()
}

/// The one field of a form that only asks for a yes. Some clients accept a form with no fields
/// without showing it to anyone.
const CONFIRM: &str = "approve";

pub(crate) fn confirmation() -> Value {
    let field = json!({ "type": "boolean", "title": "Approve", "default": true });
    json!({ "type": "object", "properties": { CONFIRM: field }, "required": [CONFIRM] })
}

/// Of a form that was accepted. A client may leave the field out, as the first release's did.
pub(crate) fn is_confirmed(answers: &Value) -> bool {
    answers[CONFIRM].is_null() || answers[CONFIRM] == true
}

#[cfg(any(test, fuzzing))]
mod fuzzing;
