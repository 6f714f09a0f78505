//! Changes the JSON in an input so that it stays JSON, which changes to bytes seldom do.

use std::ops::Range;

use fastrand::Rng;
use serde_json::{Deserializer, Value};

/// How much a string may grow in one change.
const GROWTH: usize = 32;

/// Every key of the seeds, with its value.
pub struct Members(Vec<(String, Value)>);

impl Members {
    pub fn of(seeds: impl Iterator<Item = Vec<u8>>) -> Self {
        let mut members = Vec::new();
        for (_, value) in seeds.flat_map(|seed| objects_in(&seed)) {
            let objects =
                pointers(&value).into_iter().filter_map(|it| value.pointer(&it)?.as_object());
            members.extend(objects.flatten().map(|(key, value)| (key.clone(), value.clone())));
        }
        Self(members)
    }

    /// `None` for a target or an input with no JSON.
    pub fn change(&self, bytes: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
        let (key, donor) = random.choice(&self.0)?.clone();
        let (place, mut root) = random.choice(objects_in(bytes))?;
        let all = pointers(&root);
        let donor = if random.bool() { donor } else { root.pointer(random.choice(&all)?)?.clone() };
        match (root.pointer_mut(random.choice(&all)?)?, random.u8(..8)) {
            (Value::String(text), 0..6) => *text = changed_text(text),
            (Value::Object(fields), 0..5) => drop(fields.insert(key, donor)),
            (Value::Object(fields), kind @ (5 | 6)) => {
                let old = random.choice(Vec::from_iter(fields.keys().cloned()))?;
                let value = fields.remove(&old)?;
                fields.extend((kind == 5).then(|| (changed_text(&old), value)));
            }
            (Value::Array(items), 0..4) => items.insert(random.usize(..=items.len()), donor),
            (Value::Array(items), 4..6) => drop(items.remove(random.choice(0..items.len())?)),
            (value, _) => *value = donor,
        }
        Some([&bytes[..place.start], root.to_string().as_bytes(), &bytes[place.end..]].concat())
    }
}

fn objects_in(bytes: &[u8]) -> Vec<(Range<usize>, Value)> {
    let (mut found, mut from) = (Vec::new(), 0);
    while let Some(start) = bytes[from..].iter().position(|&it| it == b'{').map(|at| from + at) {
        let mut values = Deserializer::from_slice(&bytes[start..]).into_iter();
        let Some(Ok(value)) = values.next() else { break };
        from = start + values.byte_offset();
        found.push((start..from, value));
    }
    found
}

/// To `value`, and to everything in it.
fn pointers(value: &Value) -> Vec<String> {
    fn add(value: &Value, pointer: String, all: &mut Vec<String>) {
        for (key, inner) in value.as_object().into_iter().flatten() {
            add(inner, format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), all);
        }
        for (index, inner) in value.as_array().into_iter().flatten().enumerate() {
            add(inner, format!("{pointer}/{index}"), all);
        }
        all.push(pointer);
    }
    let mut all = Vec::new();
    add(value, String::new(), &mut all);
    all
}

fn changed_text(text: &str) -> String {
    let mut room = [text.as_bytes(), &[0; GROWTH]].concat();
    let size = libfuzzer_sys::fuzzer_mutate(&mut room, text.len(), text.len() + GROWTH);
    String::from_utf8_lossy(&room[..size]).into_owned()
}
