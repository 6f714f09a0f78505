use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::{MAX_OPAQUE_REFS, MAX_REF_DEPTH, MAX_WEIGHT, check};
use crate::sys::properties::seeded;

fn checked(definitions: Vec<Value>) -> Result<bool, String> {
    let named = definitions.into_iter().enumerate().map(|(name, it)| (name.to_string(), it));
    check(json!({"$defs": Value::from_iter(named)}).as_object().unwrap())
}

fn reference(name: usize) -> Value {
    json!({"$ref": format!("#/$defs/{name}")})
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn references_that_multiply_are_refused_and_a_few_are_not(
        fan in 1..5_usize,
        depth in 1..40_usize,
        keyword in select(&["allOf", "anyOf", "oneOf"][..]),
    ) {
        let levels = (1..=depth).map(|next| json!({keyword: vec![reference(next); fan]}));
        let outcome = checked(levels.chain([json!({})]).collect());
        let applied = fan.saturating_pow(depth as u32);
        if applied > MAX_WEIGHT || depth > MAX_REF_DEPTH {
            prop_assert!(outcome.unwrap_err().contains("20000 subschemas"));
        } else if applied < MAX_WEIGHT / 20 {
            prop_assert_eq!(outcome, Ok(true));
        }
    }

    #[test]
    fn cycles_end_and_only_references_that_cannot_be_followed_are_counted(
        targets in prop::collection::vec(0..40_usize, 1..30),
    ) {
        let dangling = targets.iter().filter(|&&target| target >= targets.len()).count();
        let outcome = checked(targets.into_iter().map(reference).collect());
        prop_assert_eq!(outcome.ok(), (dangling <= MAX_OPAQUE_REFS).then_some(dangling == 0));
    }
}
