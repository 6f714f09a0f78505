//! Puts a call's arguments into the words of a command, where each stays text.

use serde_json::{Map, Value};

use crate::sys::json::as_text;

/// Linux takes no longer word.
const MAX_WORD_BYTES: usize = (128 << 10) - 1;
/// Linux takes about twice this, with the variables. A list repeats its word, so a short call can
/// ask for far more.
const MAX_BYTES: usize = 1 << 20;
const MAX_WORDS: usize = 10_000;

/// A call's arguments, and the schema of each that the tool declares.
pub(crate) struct Filling<'a> {
    pub(crate) declared: &'a Map<String, Value>,
    pub(crate) values: Map<String, Value>,
}

/// The parts of `word`, each with whether it is the name in a `{name}` that `is_name` accepts.
pub(crate) fn parts(word: &str, is_name: impl Fn(&str) -> bool) -> Vec<(&str, bool)> {
    let (mut parts, mut done) = (Vec::new(), 0);
    for (open, _) in word.match_indices('{') {
        let name = word[open + 1..].split_once('}').map(|it| it.0).filter(|it| is_name(it));
        if let Some(name) = name {
            parts.extend([(&word[done..open], false), (name, true)]);
            done = open + name.len() + "{}".len();
        }
    }
    parts.push((&word[done..], false));
    parts
}

impl Filling<'_> {
    /// A list repeats its word for each item. A word whose argument is absent is left out.
    pub(crate) fn fill(&self, words: &[String]) -> Result<Vec<String>, String> {
        let mut filled = Vec::<String>::new();
        for word in words {
            let mut copies = vec![String::new()];
            let is_name = |it: &str| self.declared.contains_key(it) || self.values.contains_key(it);
            for (part, is_argument) in parts(word, is_name) {
                if !is_argument {
                    copies.iter_mut().for_each(|copy| *copy += part);
                    continue;
                }
                let items = self.items(part);
                if copies.len() * items.len() + filled.len() > MAX_WORDS {
                    return Err(format!("`{part}` would make over {MAX_WORDS} words, the limit"));
                }
                let all = copies.iter().flat_map(|start| items.iter().map(move |it| (start, it)));
                let mut bytes: usize = filled.iter().map(String::len).sum();
                let extend = |(start, item): (&String, _)| {
                    let copy = self.extended(start, part, item)?;
                    bytes += copy.len();
                    (bytes <= MAX_BYTES).then_some(copy).ok_or_else(|| {
                        format!(
                            "`{part}` would make over {} MiB of words, the limit",
                            MAX_BYTES >> 20
                        )
                    })
                };
                copies = all.map(extend).collect::<Result<_, _>>()?;
            }
            filled.extend(copies);
        }
        Ok(filled)
    }

    /// Empty text counts as absent where it is the default.
    fn items(&self, name: &str) -> &[Value] {
        match self.values.get(name) {
            None | Some(Value::Null) => &[],
            Some(empty) if empty == "" && self.schema(name)["default"] == "" => &[],
            Some(Value::Array(items)) => items,
            Some(one) => std::slice::from_ref(one),
        }
    }

    fn extended(&self, start: &str, name: &str, item: &Value) -> Result<String, String> {
        let text = as_text(item);
        let schema = self.schema(name);
        let vouched = [&schema["enum"], &schema["items"]["enum"], &schema["default"]];
        let lists =
            |it: &&Value| *it == item || it.as_array().is_some_and(|all| all.contains(item));
        if start.is_empty() && text.starts_with('-') && !vouched.iter().any(lists) {
            Err(format!(
                "`{name}` starts with `-`, and would be taken for an option; start a path with ./"
            ))
        } else if text.contains('\0') {
            Err(format!("`{name}` holds a NUL character, which no program can be given"))
        } else if start.len() + text.len() > MAX_WORD_BYTES {
            Err(format!("`{name}` is longer than the {MAX_WORD_BYTES} bytes that a word can have"))
        } else {
            Ok(format!("{start}{text}"))
        }
    }

    fn schema(&self, name: &str) -> &Value {
        self.declared.get(name).unwrap_or(&Value::Null)
    }
}
