use proptest::prelude::*;
use serde_json::Value;

use super::checked;
use crate::sys::properties::{json_of, seeded};

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn what_passes_has_the_shape_that_mcp_requires_and_passes_again_unchanged(
        parameters in json_of(&["type", "object", "properties", "required", "a"]),
    ) {
        if let Ok(schema) = checked(&parameters).map(Value::Object) {
            prop_assert_eq!(&schema["type"], "object");
            let properties = schema.get("properties").map(|it| it.as_object().unwrap());
            prop_assert!(properties.is_none_or(|all| all.values().all(Value::is_object)));
            let required = schema.get("required").map(|it| it.as_array().unwrap());
            prop_assert!(required.is_none_or(|all| all.iter().all(Value::is_string)));
            prop_assert_eq!(checked(&schema).map(Value::Object), Ok(schema));
        }
    }
}
