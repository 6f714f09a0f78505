//! A server's table as it is written.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::outside::{OutsideTable, TextOr};
use crate::config::values::{Pattern, Seconds, WebUrl};

/// An MCP server whose tools a role can serve. It needs `command` or `url`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table such as [servers.git]")]
pub(crate) struct ServerTable {
    /// A program that speaks MCP on stdio, then its arguments. There is no shell.
    #[schemars(with = "Option<Vec<String>>")]
    pub(crate) command: Option<Spanned<Vec<String>>>,
    /// A Streamable HTTP endpoint.
    #[schemars(with = "Option<WebUrl>")]
    pub(crate) url: Option<Spanned<WebUrl>>,
    /// Put before each tool's name.
    #[schemars(with = "Option<String>")]
    pub(crate) prefix: Option<Spanned<String>>,
    /// Variables to set for `command`, on top of the role's.
    #[schemars(with = "Option<BTreeMap<String, TextOr<OutsideTable>>>")]
    pub(crate) env: Option<BTreeMap<Spanned<String>, TextOr<OutsideTable>>>,
    /// Globs for variables that `command` gets from the gateway; with tenants, from the tenant.
    pub(crate) pass_env: Option<Vec<Pattern>>,
    /// The variable that holds the token for `url`. With tenants, each has its own.
    pub(crate) bearer_env: Option<String>,
    /// How long it may take to start and list its tools. 60 seconds by default.
    pub(crate) start_timeout: Option<Seconds>,
    /// How long `command` may go without a call before it is stopped. "10m" by default.
    pub(crate) idle_timeout: Option<Seconds>,
}
