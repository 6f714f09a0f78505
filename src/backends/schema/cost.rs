//! Keeps out a schema that would take the gateway, or a client, very long to compile or apply.
//!
//! A few `$ref`s can make one value answer to millions of subschemas.

use std::cell::Cell;
use std::collections::HashMap;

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
const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
/// The keywords that apply other schemas to the very value that their own schema is applied to.
const IN_PLACE: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
/// To learn what is left for these, a validator applies the rest of their schema again.
const UNEVALUATED: [&str; 2] = ["unevaluatedProperties", "unevaluatedItems"];
const PASSES_FOR_UNEVALUATED: usize = 3;

pub(super) type Schema = Map<String, Value>;

/// Says whether every reference in it is a pointer to a part of it.
pub(in crate::backends) fn check(root: &Schema) -> Result<bool, String> {
    let root = Value::Object(root.clone());
    let all = objects_in(&root);
    if levels(&root) > MAX_LEVELS {
        return Err(format!("its schema is too deep; the limit is {MAX_LEVELS} levels"));
    }
    let scale = Scale::new(&root, &all);
    // The validator's library panics where it then loses track of an anchor.
    if scale.is_rebased && all.iter().any(|it| has_text(it, "$dynamicRef")) {
        return Err("its schema has both `$dynamicRef` and an inner `$id`; use `$ref`".to_owned());
    }
    let opaque = all.iter().filter(|schema| scale.has_opaque_ref(schema)).count();
    let is_light = opaque <= MAX_OPAQUE_REFS && scale.is_light(&all);
    is_light.then_some(opaque == 0).ok_or_else(|| {
        format!(
            "its schema is too complex; the limits are {MAX_WEIGHT} subschemas with `$ref`s \
             expanded, {MAX_REF_DEPTH} `$ref`s in a chain, {MAX_OPAQUE_REFS} that are not \
             plain pointers, and {MAX_LEVELS_IN_PLACE} levels for one value"
        )
    })
}

pub(super) fn has_references(root: &Value) -> bool {
    objects_in(root).iter().any(|schema| REFERENCES.iter().any(|it| has_text(schema, it)))
}

/// The most subschemas, one within the other, that apply to one value.
pub(super) fn levels_in_place(root: &Value) -> usize {
    let all = objects_in(root);
    let scale = Scale::new(root, &all);
    let is_known = scale.is_light(&all) && !all.iter().any(|it| scale.has_opaque_ref(it));
    1 + if is_known { scale.deepest.get() } else { MAX_LEVELS_IN_PLACE }
}

/// The subschemas that apply to the very value that `schema` applies to, references aside.
pub(super) fn in_place(schema: &Schema) -> impl Iterator<Item = &Schema> {
    let listed = IN_PLACE.iter().filter_map(|keyword| schema.get(*keyword)).flat_map(one_or_many);
    let dependent = ["dependentSchemas", "dependencies"].into_iter();
    let dependent = dependent.filter_map(|it| schema.get(it)?.as_object()).flat_map(Map::values);
    listed.chain(dependent).filter_map(Value::as_object)
}

/// How often a validator applies the rest of `schema`.
pub(super) fn passes(schema: &Schema) -> usize {
    if UNEVALUATED.iter().any(|it| schema.contains_key(*it)) { PASSES_FOR_UNEVALUATED } else { 1 }
}

fn has_text(schema: &Schema, keyword: &str) -> bool {
    schema.get(keyword).is_some_and(Value::is_string)
}

fn objects_in(root: &Value) -> Vec<&Schema> {
    let mut all = Vec::new();
    collect(root, &mut all);
    all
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

pub(super) struct Scale<'a> {
    root: &'a Value,
    /// An `$id` changes what the pointers beneath it point to.
    is_rebased: bool,
    anchors: HashMap<&'a str, &'a Schema>,
    deepest: Cell<usize>,
}

impl<'a> Scale<'a> {
    pub(super) fn of(root: &'a Value) -> Self {
        Self::new(root, &objects_in(root))
    }

    fn new(root: &'a Value, all: &[&'a Schema]) -> Self {
        let is_rebased = all.iter().skip(1).any(|it| has_text(it, "$id"));
        let anchors =
            all.iter().filter_map(|&it| Some((it.get("$anchor")?.as_str()?, it))).collect();
        Self { root, is_rebased, anchors, deepest: Cell::new(0) }
    }

    fn is_light(&self, all: &[&'a Schema]) -> bool {
        let mut budget = MAX_WEIGHT;
        all.iter().all(|schema| self.weigh(schema, 0, &mut Vec::new(), &mut budget).is_some())
    }

    pub(super) fn target(&self, schema: &Schema) -> Option<&'a Value> {
        let pointer = schema.get("$ref")?.as_str()?.strip_prefix('#')?;
        self.root.pointer(pointer).filter(|_| !self.is_rebased && !pointer.contains('%'))
    }

    /// What its `$ref` names, where that is an `$anchor`.
    pub(super) fn anchored(&self, schema: &Schema) -> Option<&'a Schema> {
        let name = schema.get("$ref")?.as_str()?.strip_prefix('#')?;
        self.anchors.get(name).copied().filter(|_| !self.is_rebased)
    }

    pub(super) fn has_opaque_ref(&self, schema: &Schema) -> bool {
        let has = |keyword| has_text(schema, keyword);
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
        self.deepest.set(level.max(self.deepest.get()));
        for inner in in_place(schema) {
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
        *budget = budget.checked_sub((passes(schema) - 1) * (before - *budget))?;
        Some(())
    }
}

#[cfg(test)]
mod tests;
