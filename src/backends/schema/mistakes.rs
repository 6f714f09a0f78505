//! Finds the mistake within a value that fits no branch of a union.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind::{
    AnyOf, Constant, Enum, OneOfNotValid, Required, Type,
};

pub(super) fn among<'a, T>(
    errors: impl Iterator<Item = ValidationError<'a>>,
    most: usize,
    read: impl Fn(&ValidationError<'_>) -> Option<T>,
) -> Vec<T> {
    let mut found = Vec::new();
    errors.take(most).for_each(|error| collect(&error, &read, &mut found));
    found.truncate(most);
    found
}

fn collect<T>(
    error: &ValidationError<'_>,
    read: &impl Fn(&ValidationError<'_>) -> Option<T>,
    found: &mut Vec<T>,
) {
    match branch_meant(error) {
        Some(errors) => errors.iter().for_each(|inner| collect(inner, read, found)),
        None => found.extend(read(error)),
    }
}

/// The errors under the one branch that the value is plainly meant for.
fn branch_meant<'a>(error: &'a ValidationError<'_>) -> Option<&'a [ValidationError<'static>]> {
    let (AnyOf { context } | OneOfNotValid { context }) = error.kind() else { return None };
    if !(error.instance().is_object() || error.instance().is_array()) {
        return None;
    }
    let place = error.instance_path().as_str();
    let is_here = |it: &ValidationError<'_>| it.instance_path().as_str() == place;
    let is_a_field = |it: &ValidationError<'_>| {
        it.instance_path().as_str().rsplit_once('/').is_some_and(|(above, _)| above == place)
    };
    let has_other_type = |it: &ValidationError<'_>| is_here(it) && matches!(it.kind(), Type { .. });
    let has_other_tag = |it: &ValidationError<'_>| {
        is_a_field(it) && matches!(it.kind(), Constant { .. } | Enum { .. })
    };
    let lacks_a_field =
        |it: &ValidationError<'_>| is_here(it) && matches!(it.kind(), Required { .. });
    let signs: [&dyn Fn(&ValidationError<'static>) -> bool; 3] =
        [&has_other_type, &has_other_tag, &lacks_a_field];
    let mut branches = Vec::from_iter(context.iter().map(Vec::as_slice));
    signs.into_iter().find_map(|rules_out| {
        branches.retain(|errors| !errors.iter().any(rules_out));
        branches.first().copied().filter(|_| branches.len() == 1)
    })
}
