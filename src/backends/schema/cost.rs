//! Keeps out a schema that would take the gateway, or a client, very long to compile or apply.
//!
//! A few `$ref`s can make one value answer to millions of subschemas.

use serde_json::{Map, Value};

use crate::sys::json::one_or_many;

/// Subschemas, counted again wherever a `$ref` applies one to the same value.
const MAX_WEIGHT: usize = 20_000;
const MAX_REF_DEPTH: usize = 32;
/// Of subschemas in one another. Compiling takes stack for each level, through several `$ref`s.
const MAX_LEVELS: usize = 32;
/// Likewise of those that apply to one value, with `$ref`s followed.
const MAX_LEVELS_IN_PLACE: usize = 2 * MAX_REF_DEPTH;
/// These cannot be weighed, so there must be too few to matter.
const MAX_OPAQUE_REFS: usize = 8;
/// The keywords that apply other schemas to the very value that their own schema is applied to.
const IN_PLACE: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
/// To learn what is left for these, a validator applies the rest of their schema again.
const UNEVALUATED: [&str; 2] = ["unevaluatedProperties", "unevaluatedItems"];
const PASSES_FOR_UNEVALUATED: usize = 3;

type Schema = Map<String, Value>;

/// Says whether every reference in it is a pointer to a part of it.
pub(in crate::backends) fn check(root: &Schema) -> Result<bool, String> {
    let root = Value::Object(root.clone());
    let mut all = Vec::new();
    collect(&root, &mut all);
    if levels(&root) > MAX_LEVELS {
        return Err(format!("its schema is too deep; the limit is {MAX_LEVELS} levels"));
    }
    // An `$id` changes what the pointers beneath it point to.
    let is_rebased = all[1..].iter().any(|it| it.get("$id").is_some_and(Value::is_string));
    // The validator's library panics where it then loses track of an anchor.
    if is_rebased && all.iter().any(|it| it.get("$dynamicRef").is_some_and(Value::is_string)) {
        return Err("its schema has both `$dynamicRef` and an inner `$id`; use `$ref`".to_owned());
    }
    let scale = Scale { root: &root, is_rebased };
    let opaque = all.iter().filter(|schema| scale.has_opaque_ref(schema)).count();
    let mut budget = MAX_WEIGHT;
    let is_light = opaque <= MAX_OPAQUE_REFS
        && all.iter().all(|schema| scale.weigh(schema, 0, &mut Vec::new(), &mut budget).is_some());
    is_light.then_some(opaque == 0).ok_or_else(|| {
        format!(
            "its schema is too complex; the limits are {MAX_WEIGHT} subschemas with `$ref`s \
             expanded, {MAX_REF_DEPTH} `$ref`s in a chain, {MAX_OPAQUE_REFS} that are not \
             plain pointers, and {MAX_LEVELS_IN_PLACE} levels for one value"
        )
    })
}

fn collect<'a>(value: &'a Value, objects: &mut Vec<&'a Schema>) {
    match value {
        Value::Object(object) => {
            objects.push(object);
            object.values().for_each(|inner| collect(inner, objects));
        }
        Value::Array(items) => items.iter().for_each(|inner| collect(inner, objects)),
        _ => {}
    }
}

/// The table of a schema's properties is no level of its own.
fn levels(value: &Value) -> usize {
    let beneath = |(keyword, inner): (&String, &Value)| match inner {
        Value::Object(named) if keyword == "properties" => named.values().map(levels).max(),
        _ => Some(levels(inner)),
    };
    match value {
        Value::Object(schema) => 1 + schema.iter().filter_map(beneath).max().unwrap_or(0),
        Value::Array(items) => items.iter().map(levels).max().unwrap_or(0),
        _ => 0,
    }
}

struct Scale<'a> {
    root: &'a Value,
    is_rebased: bool,
}

impl<'a> Scale<'a> {
    fn target(&self, schema: &Schema) -> Option<&'a Value> {
        let pointer = schema.get("$ref")?.as_str()?.strip_prefix('#')?;
        self.root.pointer(pointer).filter(|_| !self.is_rebased && !pointer.contains('%'))
    }

    fn has_opaque_ref(&self, schema: &Schema) -> bool {
        let has = |keyword| schema.get(keyword).is_some_and(Value::is_string);
        has("$dynamicRef") || has("$recursiveRef") || has("$ref") && self.target(schema).is_none()
    }

    /// `chain` holds the targets that led here. `None` when a limit is passed.
    fn weigh(
        &self,
        schema: &'a Schema,
        level: usize,
        chain: &mut Vec<&'a Schema>,
        budget: &mut usize,
    ) -> Option<()> {
        *budget = budget.checked_sub(1).filter(|_| level <= MAX_LEVELS_IN_PLACE)?;
        let before = *budget;
        let listed = IN_PLACE.iter().filter_map(|keyword| schema.get(*keyword));
        let listed = listed.flat_map(one_or_many);
        let dependent = ["dependentSchemas", "dependencies"].into_iter();
        let dependent =
            dependent.filter_map(|it| schema.get(it)?.as_object()).flat_map(Map::values);
        for inner in listed.chain(dependent).filter_map(Value::as_object) {
            self.weigh(inner, level + 1, chain, budget)?;
        }
        let target = self.target(schema).and_then(Value::as_object);
        if let Some(target) = target.filter(|it| !chain.iter().any(|seen| std::ptr::eq(*seen, *it)))
        {
            chain.push(target);
            (chain.len() <= MAX_REF_DEPTH)
                .then(|| self.weigh(target, level + 1, chain, budget))??;
            chain.pop();
        }
        if UNEVALUATED.iter().any(|keyword| schema.contains_key(*keyword)) {
            *budget = budget.checked_sub((PASSES_FOR_UNEVALUATED - 1) * (before - *budget))?;
        }
        Some(())
    }
}

#[cfg(test)]
mod tests;
