//! The JSON Schema of the config file, with which editors complete and check it.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema, schema_for};
use serde_json::Value;

use super::file::{ConfigFile, NetworkSetting, OAuthSetting, OAuthTable, TextOr};
use super::values::{OneOrMore, PathOr, Pattern, Rate, Seconds, Size, WebUrl};
use super::{Binding, Rule};
use crate::model::names::{RoleName, ServerName, StateName, TenantName, ToolName};

/// Draft 7, which TOML editors support most widely.
pub(crate) fn editor_schema() -> Schema {
    let mut settings = SchemaSettings::draft07();
    settings.transforms.insert(0, Box::new(RecursiveTransform(remove_null)));
    let mut schema = settings.into_generator().into_root_schema_for::<ConfigFile>();
    schema.insert("title".to_owned(), super::FILE_NAME.into());
    schema
}

/// The keys of the table `T`, in the order that it declares them.
pub(super) fn keys_of<T: JsonSchema>() -> Vec<String> {
    let schema = schema_for!(T);
    let properties = schema.get("properties").and_then(Value::as_object);
    properties.into_iter().flat_map(|properties| properties.keys().cloned()).collect()
}

/// TOML has no null, so an editor must not offer it for an optional key.
fn remove_null(schema: &mut Schema) {
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = &types[..] {
            let only = only.clone();
            schema.insert("type".to_owned(), only);
        }
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
        if let [Value::Object(only)] = &choices[..] {
            let only = only.clone();
            schema.remove("anyOf");
            schema.ensure_object().extend(only);
        }
    }
}

/// For the types that read themselves, so that no schema can be derived.
macro_rules! describe {
    ($($($type:ty),+ => $schema:tt)*) => {$($(
        impl JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )+)*};
}

describe! {
    RoleName, ServerName, TenantName, StateName => {
        "type": "string", "pattern": "^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"
    }
    ToolName => { "type": "string", "pattern": "^[A-Za-z0-9_-]{1,64}$" }
    Pattern, WebUrl => { "type": "string" }
    Seconds, Size => { "type": ["number", "string"], "exclusiveMinimum": 0 }
    Rate => { "type": "string", "pattern": "/" }
    Binding => {}
    OneOrMore => { "type": ["string", "array"], "items": { "type": "string" }, "minItems": 1 }
    NetworkSetting => {
        "type": ["boolean", "array"],
        "items": { "type": ["string", "integer"], "minimum": 1, "maximum": u16::MAX }
    }
    Rule => {
        "type": "object",
        "properties": {
            "tool": { "type": "string", "description": "A glob for the tools that it applies to." },
            "require": {
                "type": "string",
                "description": "CEL over `args`, `role`, `tenant`, `subject` and `claims`. False, or an error, denies the call."
            },
            "message": { "type": "string", "description": "What a denied caller is told." }
        },
        "required": ["tool", "require"],
        "additionalProperties": false
    }
}

impl JsonSchema for OAuthSetting {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "OAuthSetting".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "boolean" }, generator.subschema_for::<OAuthTable>()] })
    }
}

impl<T: JsonSchema> JsonSchema for PathOr<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("PathOr{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<T>()] })
    }
}

impl<T: JsonSchema> JsonSchema for TextOr<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("TextOr{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let text = json_schema!({ "type": ["string", "number", "boolean"] });
        json_schema!({ "anyOf": [text, generator.subschema_for::<T>()] })
    }
}
