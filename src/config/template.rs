//! Text with `{name}` placeholders.

/// Replaces each placeholder once. What a value holds is never expanded in turn.
pub(super) fn fill<E>(
    text: &str,
    mut value: impl FnMut(&str) -> Result<String, E>,
) -> Result<String, E> {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('{')
        && let Some((name, after)) = after.split_once('}')
    {
        filled += before;
        filled += &value(name)?;
        rest = after;
    }
    Ok(filled + rest)
}

#[cfg(test)]
mod tests;
