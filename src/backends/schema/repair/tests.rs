use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::repair;
use crate::sys::properties::{json_of, seeded};

const TYPES: &[&str] = &["string", "str", "Int", "integer", "list", "tuple", "dict", "None", "any"];
#[rustfmt::skip]
const WORDS: &[&str] =
    &["type", "properties", "required", "items", "anyOf", "not", "default", "a", "list", "any", "string"];

/// Wrong only in the ways that are repaired.
fn sloppy() -> impl Strategy<Value = Value> {
    let kind = prop_oneof![
        select(TYPES).prop_map(Value::from),
        prop::collection::vec(select(TYPES), 1..4).prop_map(Value::from),
    ];
    let leaf =
        (kind, prop::option::of(any::<bool>())).prop_map(|(kind, required)| match required {
            Some(required) => json!({"type": kind, "required": required}),
            None => json!({"type": kind}),
        });
    leaf.prop_recursive(3, 12, 2, |inner| {
        (inner.clone(), inner, 0..3).prop_map(|(a, b, form)| match form {
            0 => json!({"type": "dict", "properties": {"type": a, "required": b}}),
            1 => json!({"type": "list", "items": a, "additionalProperties": b}),
            _ => json!({"anyOf": [a, b]}),
        })
    })
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_sloppy_schema_becomes_valid_and_keeps_its_data_and_what_it_requires(
        mut property in sloppy(),
        data in json_of(WORDS),
    ) {
        property["default"] = data.clone();
        let is_required = property["required"] == true;
        let mut schema = json!({"type": "object", "properties": {"a": property}});
        repair(schema.as_object_mut().unwrap()).unwrap();
        prop_assert!(jsonschema::meta::is_valid(&schema), "{}", schema);
        prop_assert_eq!(&schema["properties"]["a"]["default"], &data);
        prop_assert_eq!(schema["required"] == json!(["a"]), is_required);
    }

    #[test]
    fn every_change_is_reported_and_a_second_repair_finds_nothing(
        property in prop_oneof![sloppy(), json_of(WORDS)],
    ) {
        let declared = json!({"properties": {"a": property}}).as_object().unwrap().clone();
        let mut once = declared.clone();
        if let Ok(repairs) = repair(&mut once) {
            prop_assert_eq!(repairs.is_empty(), once == declared);
            let mut twice = once.clone();
            prop_assert_eq!(repair(&mut twice), Ok(Vec::new()));
            prop_assert_eq!(twice, once);
        }
    }
}
