//! Models send `"2"` for 2, a list as its JSON, and `null` for what they leave out.

use std::collections::{BTreeSet, HashSet};
use std::mem;

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind::{AnyOf, Constant, Enum, OneOfNotValid, Type};
use serde_json::Value;

use crate::backends::Checker;

/// A list that came as text may hold more of the same.
const MAX_ROUNDS: usize = 3;
const MAX_PLACES: usize = 5000;
/// Text takes far more memory once it is parsed.
const MAX_PARSED_BYTES: usize = 1 << 20;

/// The places whose text was read as something else, each with that text.
pub(super) type Reread = Vec<(String, String)>;

/// Reads again only the values that do not fit as they are, so a call that fits never changes.
pub(super) fn reread(checker: &Checker, arguments: &mut Value) -> Reread {
    let (mut budget, mut reread) = (MAX_PARSED_BYTES, Reread::new());
    for _ in 0..MAX_ROUNDS {
        let places = checker.mistakes(arguments, MAX_PLACES, |error| {
            let may_be_misread = matches!(
                error.kind(),
                Type { .. } | AnyOf { .. } | OneOfNotValid { .. } | Enum { .. } | Constant { .. }
            );
            may_be_misread.then(|| error.instance_path().as_str().to_owned())
        });
        let mut has_changed = false;
        for place in places {
            let Some(old) = reread_at(arguments, &place, &mut budget) else { continue };
            has_changed = true;
            if let Value::String(text) = old {
                reread.push((place, text));
            }
        }
        if !has_changed {
            break;
        }
    }
    reread
}

/// Puts back the texts whose other reading fits no better, so that no mistake of ours is reported.
pub(super) fn undo_misreadings(checker: &Checker, arguments: &mut Value, reread: Reread) {
    let mistakes = checker.mistakes(arguments, MAX_PLACES, |error| {
        Some((format!("{}/", error.instance_path()), has_wrong_type(error)))
    });
    let wrong = BTreeSet::from_iter(mistakes.iter().map(|(place, _)| place));
    let mistyped: HashSet<_> = mistakes.iter().filter(|it| it.1).map(|(place, _)| place).collect();
    for (place, text) in reread {
        let Some(value) = arguments.pointer_mut(&place) else { continue };
        let place = place + "/";
        // A list around a word is only our guess, so any mistake in it may be ours.
        let is_guess = value.is_array() && !text.contains('[');
        let first_within = wrong.range::<&String, _>(&place..).next();
        if mistyped.contains(&place)
            || is_guess && first_within.is_some_and(|it| it.starts_with(&place))
        {
            *value = text.into();
        }
    }
}

/// Of a union, whether no branch takes the value's type.
fn has_wrong_type(error: &ValidationError<'_>) -> bool {
    let (AnyOf { context } | OneOfNotValid { context }) = error.kind() else {
        return matches!(error.kind(), Type { .. });
    };
    let is_here = |it: &&ValidationError<'_>| it.instance_path() == error.instance_path();
    context.iter().all(|branch| branch.iter().filter(is_here).any(has_wrong_type))
}

/// Gives the value that was there, if it changes it.
fn reread_at(arguments: &mut Value, place: &str, budget: &mut usize) -> Option<Value> {
    let value = arguments.pointer_mut(place)?;
    if let Value::String(text) = value {
        *budget = budget.checked_sub(text.len())?;
        // One word may be a list's only item. Several could be one item, or one each.
        let is_word = !text.is_empty() && !text.contains([' ', ',', '\n', '[']);
        let only_item = || is_word.then(|| Value::from([text.clone()]));
        let parsed: Value = serde_json::from_str(text).ok().or_else(only_item)?;
        return (!parsed.is_string() && !parsed.is_null()).then(|| mem::replace(value, parsed));
    }
    let (parent, name) = place.rsplit_once('/').filter(|_| value.is_null())?;
    let name = name.replace("~1", "/").replace("~0", "~");
    arguments.pointer_mut(parent)?.as_object_mut()?.shift_remove(&name)
}

/// JSON Schema counts 2.0 as an integer, and a program would not.
pub(super) fn plain_integers(value: &mut Value, schema: &Value) {
    match value {
        Value::Number(number) if schema["type"] == "integer" && number.as_i64().is_none() => {
            let whole = number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 1e15);
            whole.into_iter().for_each(|whole| *number = (whole as i64).into());
        }
        Value::Array(items) => items.iter_mut().for_each(|it| plain_integers(it, &schema["items"])),
        _ => {}
    }
}
