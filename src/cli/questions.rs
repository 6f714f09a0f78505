//! Puts a call's questions to the person at the terminal.

use std::io;
use std::thread;

use rmcp::model::{ElicitResult, ElicitationAction};
use serde_json::{Map, Value, json};

use crate::gateway::{Approval, Question};
use crate::model::{Asker, Asking, Modes, form};
use crate::sys::text::printable;

pub(super) fn approval(Question { id, text, .. }: Question) -> Approval {
    let answer = line(&format!("{text}\n\nType yes to run it: "));
    Approval::Answered { question: id, accepted: answer.as_deref().is_some_and(is_yes) }
}

pub(super) fn asker() -> Asker {
    let (asker, mut asked) = Asker::channel(Modes { form: true, url: true }, "the terminal".into());
    thread::spawn(move || {
        while let Some(Asking { questions, responses }) = asked.blocking_recv() {
            let answers = questions.into_iter().map(|(name, question)| {
                (
                    name,
                    answer(&json!(question))
                        .unwrap_or(ElicitResult::new(ElicitationAction::Cancel)),
                )
            });
            let _ = responses.send(answers.collect());
        }
    });
    asker
}

/// `None` once the input has ended.
fn answer(question: &Value) -> Option<ElicitResult> {
    let said = [&question["message"], &question["url"]].into_iter().filter_map(Value::as_str);
    said.flat_map(str::lines).for_each(|line| eprintln!("{}", printable(line)));
    let (schema, mut content) = (&question["requestedSchema"], Map::new());
    let fields = schema["properties"].as_object().filter(|fields| !fields.is_empty());
    let fields = fields.filter(|_| *schema != form::confirmation());
    if fields.is_none() && !is_yes(&line("Type yes to go on: ")?) {
        return Some(ElicitResult::new(ElicitationAction::Decline));
    }
    for (name, field) in fields.into_iter().flatten() {
        let mut required = schema["required"].as_array().into_iter().flatten();
        let is_needed = required.any(|it| it == name) && field["default"].is_null();
        content.extend(value(name, field, is_needed)?.map(|value| (name.clone(), value)));
    }
    let mut result = ElicitResult::new(ElicitationAction::Accept);
    result.content = schema.is_object().then(|| content.into());
    Some(result)
}

/// Asks until what is typed fits.
fn value(name: &str, field: &Value, is_needed: bool) -> Option<Option<Value>> {
    let facts = ["description", "type", "enum", "oneOf", "items", "default"].into_iter();
    let facts = facts.filter_map(|key| match field.get(key)? {
        Value::String(text) if key != "default" => Some(text.clone()),
        fact => Some(format!("{key} {fact}")),
    });
    let prompt = printable(&format!("{name} ({}): ", Vec::from_iter(facts).join("; ")));
    loop {
        let typed = line(&prompt)?;
        let value = match (field["type"].as_str(), &*typed) {
            (_, "") if is_needed => continue,
            (_, "") => return Some(None),
            (Some("boolean"), _) => (is_yes(&typed) || typed == "true").into(),
            (Some("array"), _) => typed.split(',').map(str::trim).collect(),
            (Some("number" | "integer"), _) => typed.parse().unwrap_or_default(),
            _ => typed.into(),
        };
        match jsonschema::validator_for(field)
            .map(|it| it.validate(&value).map_err(|why| why.to_string()))
        {
            Ok(Err(why)) => eprintln!("{}", printable(&why)),
            _ => return Some(Some(value)),
        }
    }
}

fn line(prompt: &str) -> Option<String> {
    eprint!("{prompt}");
    Some(io::stdin().lines().next()?.ok()?.trim().to_owned())
}

fn is_yes(answer: &str) -> bool {
    matches!(answer.to_lowercase().as_str(), "y" | "yes")
}
