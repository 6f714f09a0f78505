//! What a role takes from outside the config, and what is masked for it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use toml::Spanned;

use crate::model::Secrets;

#[derive(Debug, Default)]
pub(crate) struct Outside {
    /// The values themselves, and those of `redact`.
    pub(crate) secrets: Secrets,
    /// By the name of the variable or the secret. A server's is `SERVER.NAME`.
    pub(crate) origins: BTreeMap<String, ValueSource>,
    /// The entries of `redact`: a variable's name, or a pattern between slashes.
    pub(crate) redact: BTreeSet<String>,
    /// A warning for each variable that is not set.
    pub(crate) unset: Vec<Spanned<String>>,
}

#[derive(Debug, Clone)]
pub(crate) enum ValueSource {
    Variable(String),
    File(PathBuf),
}

impl Outside {
    pub(crate) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.origins.values().filter_map(|origin| match origin {
            ValueSource::File(path) => Some(path),
            ValueSource::Variable(_) => None,
        })
    }
}
