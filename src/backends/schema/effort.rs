//! Keeps out arguments that would take a validator too much stack or time.
//!
//! With references, a small schema applies again at each level of the arguments. The validator
//! remembers what fits, but to list errors it tries every branch anew, at every level.

use serde_json::Value;

use super::cost::{Scale, Schema, in_place, levels_in_place, passes};
use crate::sys::json::one_or_many;

/// Subschemas within one another, through all levels of the arguments.
const MAX_LEVELS: usize = 1024;
/// An error takes more stack than a verdict.
const MAX_LEVELS_TO_EXPLAIN: usize = 256;
/// No schema that is served reaches [`MAX_LEVELS`] in so few.
const HARMLESS_NESTING: usize = 15;
/// A step applies one subschema to one value.
const STEPS: usize = 20_000;
const STEPS_FOR_EACH_VALUE: usize = 32;

#[rustfmt::skip]
const FOR_ITEMS: [&str; 5] = ["items", "prefixItems", "additionalItems", "contains", "unevaluatedItems"];
const FOR_FIELDS: [&str; 3] = ["additionalProperties", "unevaluatedProperties", "propertyNames"];

pub(super) fn check_nesting(root: &Value, arguments: &Value) -> Result<(), String> {
    let nesting = nesting(arguments);
    if nesting <= HARMLESS_NESTING {
        return Ok(());
    }
    match MAX_LEVELS / levels_in_place(root) {
        most if nesting <= most => Ok(()),
        most => Err(format!("they are nested {nesting} deep, and this schema can check {most}")),
    }
}

pub(super) fn is_quick_to_explain(root: &Value, arguments: &Value) -> bool {
    let steps = STEPS + STEPS_FOR_EACH_VALUE * count(arguments);
    let mut walk = Walk { scale: Scale::of(root), steps };
    root.as_object().is_none_or(|root| walk.apply(root, arguments, 0).is_some())
}

/// The arguments that are no more than a list or an object of plain values.
pub(super) fn shallow_part(arguments: &Value) -> Value {
    let all = arguments.as_object().into_iter().flatten();
    all.filter(|(_, it)| nesting(it) <= 1).map(|(name, it)| (name, it.clone())).collect()
}

/// Takes at least the steps that the validator would.
struct Walk<'a> {
    scale: Scale<'a>,
    steps: usize,
}

impl<'a> Walk<'a> {
    /// `None` when a limit is passed.
    fn apply(&mut self, schema: &'a Schema, value: &Value, level: usize) -> Option<()> {
        let anchored = self.scale.anchored(schema);
        let is_known =
            anchored.is_some() || !self.scale.has_opaque_ref(schema) || nesting(value) <= 1;
        self.steps =
            self.steps.checked_sub(1).filter(|_| is_known && level < MAX_LEVELS_TO_EXPLAIN)?;
        let before = self.steps;
        let target = self.scale.target(schema).and_then(Value::as_object).or(anchored);
        in_place(schema).chain(target).try_for_each(|it| self.apply(it, value, level + 1))?;
        let mut descend = |applied: &'a Value, inner| {
            applied.as_object().map_or(Some(()), |it| self.apply(it, inner, level + 1))
        };
        let under = |keywords: &'static [&str]| keywords.iter().filter_map(|it| schema.get(*it));
        for applied in under(&FOR_ITEMS) {
            let items = value.as_array().into_iter().flatten();
            // A list has a schema for each place.
            let times = if applied.is_array() { 1 } else { usize::MAX };
            let each = std::iter::repeat_n(one_or_many(applied), times).flatten();
            each.zip(items).try_for_each(|(applied, item)| descend(applied, item))?;
        }
        let patterns = schema.get("patternProperties").and_then(Value::as_object);
        for (name, field) in value.as_object().into_iter().flatten() {
            let named = schema.get("properties").and_then(|it| it.get(name));
            let others = under(&FOR_FIELDS).filter(|_| named.is_none());
            let matched = patterns.into_iter().flat_map(Schema::values);
            named
                .into_iter()
                .chain(others)
                .chain(matched)
                .try_for_each(|applied| descend(applied, field))?;
        }
        self.steps = self.steps.checked_sub((passes(schema) - 1) * (before - self.steps))?;
        Some(())
    }
}

fn inner(value: &Value) -> impl Iterator<Item = &Value> {
    let fields = value.as_object().into_iter().flat_map(Schema::values);
    value.as_array().into_iter().flatten().chain(fields)
}

fn nesting(value: &Value) -> usize {
    inner(value).map(|it| 1 + nesting(it)).max().unwrap_or(0)
}

fn count(value: &Value) -> usize {
    1 + inner(value).map(count).sum::<usize>()
}
