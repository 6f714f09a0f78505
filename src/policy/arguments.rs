//! Checks a call's arguments against its tool's schema.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind::{AnyOf, Constant, Enum, OneOfNotValid};
use serde_json::{Map, Value};

use super::{Denial, reading};
use crate::backends::{Action, Tool};
use crate::config::Config;
use crate::sys::text::{printable, start_of};

/// Enough to correct a call in one go, without flooding the model's context.
const MAX_REPORTED: usize = 5;
const MAX_NAME_BYTES: usize = 64;
/// Cursor makes its model send this to a tool that has no arguments.
const DUMMY: &str = "random_string";

/// The tools that this binary runs refuse names that they do not take. Gives those that are ignored.
pub(super) fn refuse_unknown(
    tool: &Tool,
    config: &Config,
    given: &Map<String, Value>,
) -> Result<Vec<String>, Denial> {
    let declared = tool.declared_arguments();
    let is_unknown = |&name: &&String| !declared.contains_key(name) && name != DUMMY;
    let unknown = given.keys().filter(|_| takes_only_its_own(tool)).filter(is_unknown);
    let shown = |name: &String| printable(start_of(name, MAX_NAME_BYTES));
    let unknown: Vec<_> = unknown.take(MAX_REPORTED).map(shown).collect();
    // The first release ran a tool with no arguments whatever it was sent.
    if let Some(name) = unknown.first().filter(|_| config.is_strict() || !declared.is_empty()) {
        let names: Vec<_> = served(tool).map(|(name, _)| format!("`{name}`")).collect();
        let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        return Err(Denial::BadArguments(format!("it has no argument `{name}`; it takes {names}")));
    }
    Ok(unknown)
}

/// Puts in their defaults too, so that rules and approvals see what will run.
pub(super) fn complete(tool: &Tool, arguments: &mut Value) {
    let (Value::Object(given), true) = (arguments, takes_only_its_own(tool)) else { return };
    for (name, schema) in served(tool) {
        match (given.get_mut(name), schema.get("default")) {
            (Some(value), _) => reading::plain_integers(value, schema),
            (None, default) => given.extend(default.map(|it| (name.clone(), it.clone()))),
        }
    }
}

fn served(tool: &Tool) -> impl Iterator<Item = (&String, &Value)> {
    tool.definition.schema.get("properties").and_then(Value::as_object).into_iter().flatten()
}

fn takes_only_its_own(tool: &Tool) -> bool {
    match &tool.action {
        Action::Command { .. } | Action::Program(_) => true,
        Action::Workspace(spec) => !spec.needs_orchestrator(),
        Action::Python(_) | Action::Chat { .. } | Action::Server { .. } => false,
    }
}

/// Leaves `arguments` in the reading that fits.
pub(super) fn validate(tool: &Tool, arguments: &mut Value) -> Result<(), Denial> {
    let checker = tool.checker().map_err(|why| Denial::BadSchema(why.to_owned()))?;
    if checker.accepts(arguments).map_err(Denial::BadArguments)? {
        return Ok(());
    }
    let reread = reading::reread(checker, arguments);
    if checker.accepts(arguments).map_err(Denial::BadArguments)? {
        return Ok(());
    }
    reading::undo_misreadings(checker, arguments, reread);
    let mistakes = checker.mistakes(arguments, MAX_REPORTED, |error| Some(with_branches(error)));
    Err(Denial::BadArguments(match mistakes.is_empty() {
        true => "they nest too deeply to say where; try their parts one by one".to_owned(),
        false => mistakes.join("; "),
    }))
}

/// Of a union, it also says why each branch does not fit.
fn with_branches(error: &ValidationError<'_>) -> String {
    let mut reasons = Vec::new();
    add_reasons(error, &mut reasons);
    if let Some(surplus) = reasons.get_mut(MAX_REPORTED) {
        *surplus = "so on".to_owned();
    }
    match reasons.is_empty() {
        true => describe(error),
        false => format!("{} ({})", describe(error), reasons.join(", and ")),
    }
}

/// A union within a union gives its own branches' reasons.
fn add_reasons(union: &ValidationError<'_>, reasons: &mut Vec<String>) {
    let (AnyOf { context } | OneOfNotValid { context }) = union.kind() else { return };
    for errors in context {
        let tag = errors.iter().find(|it| matches!(it.kind(), Constant { .. } | Enum { .. }));
        match tag.or(errors.first()).filter(|_| reasons.len() <= MAX_REPORTED) {
            Some(inner) if matches!(inner.kind(), AnyOf { .. } | OneOfNotValid { .. }) => {
                add_reasons(inner, reasons);
            }
            error => reasons.extend(error.map(describe).filter(|it| !reasons.contains(it))),
        }
    }
}

/// Values are left out: they can be huge, or secret.
fn describe(error: &ValidationError<'_>) -> String {
    let Some(argument) = error.instance_path().as_str().strip_prefix('/') else {
        return error.masked_with("the input").to_string();
    };
    let subject = format!("`{argument}`");
    let words = error.masked_with(&subject).to_string();
    if words.contains(&subject) { words } else { format!("at {subject}, {words}") }
}
