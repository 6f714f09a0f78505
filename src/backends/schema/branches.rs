//! `anyOf`, `oneOf` and `allOf` at a schema's root. Claude Code drops a tool that has one, so
//! some clients are shown one object with every branch's properties.

use serde_json::{Map, Value, json};

use crate::sys::json::{length_within, ref_target};

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// References may form a ring, so the copies have a limit in bytes, and so in number.
const MAX_COPIED_BYTES: usize = 256 << 10;
const LEAST_COST: usize = 4 << 10;
/// Each copy in a ring lies within the last, and every walk of the schema takes stack for that.
const DEEPEST_COPY: usize = 16;

type Schema = Map<String, Value>;

/// Puts a copy of its target in the place of each branch that is only a reference.
pub(in crate::backends) fn inline(root: &mut Schema) {
    fn within(schema: &mut Schema, root: &Value, depth: usize, budget: &mut usize) {
        for branch in of(schema).filter(|_| depth < DEEPEST_COPY) {
            let target = branch.get("$ref").and_then(|it| ref_target(root, it));
            if let Some(Value::Object(target)) = target
                && let Some(bytes) = length_within(target, *budget)
            {
                *budget -= bytes.max(LEAST_COST).min(*budget);
                branch.shift_remove("$ref");
                branch.extend(target.clone());
            }
            within(branch, root, depth + 1, budget);
        }
    }
    if are_in(root) {
        within(root, &root.clone().into(), 0, &mut { MAX_COPIED_BYTES });
    }
}

pub(in crate::backends) fn are_in(schema: &Schema) -> bool {
    COMBINATORS.iter().any(|keyword| schema.contains_key(*keyword))
}

pub(in crate::backends) fn of(schema: &mut Schema) -> impl Iterator<Item = &mut Schema> {
    let lists = schema.iter_mut().filter(|(keyword, _)| COMBINATORS.contains(&keyword.as_str()));
    lists.filter_map(|(_, list)| list.as_array_mut()).flatten().filter_map(Value::as_object_mut)
}

pub(in crate::backends) fn flatten(schema: &mut Schema) {
    for keyword in COMBINATORS {
        let Some(Value::Array(mut branches)) = schema.shift_remove(keyword) else { continue };
        let mut choices = Vec::new();
        for branch in branches.iter_mut().filter_map(Value::as_object_mut) {
            flatten(branch);
            let properties = branch.get("properties").and_then(Value::as_object);
            properties
                .into_iter()
                .flatten()
                .for_each(|(name, property)| add(schema, name, property));
            let required = branch.get("required").and_then(Value::as_array).into_iter().flatten();
            choices.push(Vec::from_iter(required.filter(|name| name.is_string()).cloned()));
        }
        let is_always =
            |name: &&Value| keyword == "allOf" || choices.iter().all(|it| it.contains(name));
        let always: Vec<_> = choices.iter().flatten().filter(is_always).cloned().collect();
        if choices.iter().flatten().any(|name| !always.contains(name)) {
            let sets =
                Vec::from_iter(choices.iter().map(|names| json!(names).to_string())).join(" or ");
            let before = schema.get("description").and_then(Value::as_str).unwrap_or_default();
            schema.insert("description".to_owned(), format!("{before} Give {sets}.").trim().into());
        }
        for name in always {
            if let Value::Array(required) = schema.entry("required").or_insert(json!([]))
                && !required.contains(&name)
            {
                required.push(name);
            }
        }
    }
}

/// Branches that differ on a property make it any of theirs.
fn add(schema: &mut Schema, name: &str, property: &Value) {
    let Value::Object(properties) = schema.entry("properties").or_insert(json!({})) else { return };
    let property = if property.is_object() { property } else { &json!({}) };
    let known = properties.entry(name).or_insert_with(|| property.clone());
    if known == property {
        return;
    }
    let is_choice = known.as_object().is_some_and(|it| it.len() == 1);
    match known.get_mut("anyOf").and_then(Value::as_array_mut).filter(|_| is_choice) {
        Some(choices) => choices.extend((!choices.contains(property)).then(|| property.clone())),
        None => *known = json!({ "anyOf": [known, property] }),
    }
}
