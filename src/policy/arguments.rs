//! Checks a call's arguments against its tool's schema.

use serde_json::Value;

use super::Denial;
use crate::backends::Tool;

/// Enough to correct a call in one go, without flooding the model's context.
const MAX_REPORTED: usize = 5;

pub(super) fn validate(tool: &Tool, arguments: &Value) -> Result<(), Denial> {
    let validator = tool.validator().map_err(|why| Denial::BadSchema(why.to_owned()))?;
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
