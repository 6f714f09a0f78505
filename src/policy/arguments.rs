//! Checks a call's arguments against its tool's schema.

use serde_json::Value;

use super::{Denial, reading};
use crate::backends::{Action, Tool};
use crate::config::Config;
use crate::sys::text::printable;

/// Enough to correct a call in one go, without flooding the model's context.
const MAX_REPORTED: usize = 5;
const MAX_NAME_BYTES: usize = 64;
/// Cursor makes its model send this to a tool that has no arguments.
const DUMMY: &str = "random_string";

/// For the tools that this binary runs: refuses names that they do not take, and puts in defaults,
/// so that rules and approvals see what will run. Gives the names that are only ignored.
pub(super) fn complete(
    tool: &Tool,
    config: &Config,
    arguments: &mut Value,
) -> Result<Vec<String>, Denial> {
    let (Value::Object(given), true) = (arguments, takes_only_its_own(tool)) else {
        return Ok(Vec::new());
    };
    let declared = tool.declared_arguments();
    let unknown = given.keys().filter(|&name| !declared.contains_key(name) && name != DUMMY);
    let unknown: Vec<_> = unknown
        .take(MAX_REPORTED)
        .map(|it| printable(&it[..it.floor_char_boundary(MAX_NAME_BYTES)]))
        .collect();
    let served = tool.definition.schema.get("properties").and_then(Value::as_object);
    let served = served.into_iter().flatten();
    // The first release ran a tool with no arguments whatever it was sent.
    if let Some(name) = unknown.first().filter(|_| config.is_strict() || !declared.is_empty()) {
        let names: Vec<_> = served.map(|(name, _)| format!("`{name}`")).collect();
        let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        return Err(Denial::BadArguments(format!("it has no argument `{name}`; it takes {names}")));
    }
    for (name, schema) in served {
        match (given.get_mut(name), schema.get("default")) {
            (Some(value), _) => reading::plain_integers(value, schema),
            (None, default) => given.extend(default.map(|it| (name.clone(), it.clone()))),
        }
    }
    Ok(unknown)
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
    let validator = tool.validator().map_err(|why| Denial::BadSchema(why.to_owned()))?;
    if validator.is_valid(arguments) {
        return Ok(());
    }
    reading::reread(validator, arguments);
    if validator.is_valid(arguments) {
        return Ok(());
    }
    // Values are left out: they can be huge, or secret.
    let describe = |error: jsonschema::ValidationError<'_>| {
        let subject = match error.instance_path().as_str().strip_prefix('/') {
            Some(argument) => format!("`{argument}`"),
            None => "the input".to_owned(),
        };
        error.masked_with(subject).to_string()
    };
    let errors: Vec<String> =
        validator.iter_errors(arguments).take(MAX_REPORTED).map(describe).collect();
    Err(Denial::BadArguments(errors.join("; ")))
}
