//! Checks on what was typed, for which clap lacks the context or the words.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use serde_json::{Map, Value};

use crate::model::names::suggest;

pub(super) fn json_object(text: &str) -> anyhow::Result<Map<String, Value>> {
    serde_json::from_str(text)
        .context(r#"the arguments must be a JSON object, such as '{"text": "hello"}'"#)
}

/// `kind` is "role" or "tenant".
pub(super) fn require_known<'a>(
    kind: &str,
    name: &str,
    known: impl Iterator<Item = &'a str>,
) -> anyhow::Result<()> {
    let known: BTreeSet<_> = known.collect();
    ensure!(known.contains(name), "there is no {kind} {name:?}; {}", suggest(name, known));
    Ok(())
}
