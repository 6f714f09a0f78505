//! A program's table as it is written.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toml::Spanned;

/// A program that a role can serve as a tool of this name.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as [programs.test]")]
pub(crate) struct ProgramTable {
    /// The program, then its words, in which `{name}` stands for an argument. There is no shell.
    #[schemars(with = "Vec<String>")]
    pub(crate) command: Spanned<Vec<String>>,
    /// What a model is told about it. By default, its command.
    pub(crate) description: Option<String>,
    /// A JSON Schema for each argument. One is required unless it has a `default`, or `required = false`.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Map<String, Value>>")]
    pub(crate) arguments: BTreeMap<Spanned<String>, toml::Table>,
    /// Tell clients that it changes nothing. False by default.
    #[serde(default)]
    pub(crate) read_only: bool,
    /// The folder that it runs in. The worktree by default.
    #[schemars(with = "Option<String>")]
    pub(crate) cwd: Option<Spanned<String>>,
    /// With "json", it gets the arguments on standard input, as one object.
    pub(crate) stdin: Option<Stdin>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum Stdin {
    Json,
}
