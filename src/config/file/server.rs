//! A server's table as it is written.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use toml::Spanned;

use super::outside::{OutsideTable, TextOr};
use crate::config::values::{Pattern, Seconds};
use crate::config::{Grant, Per, Renamed};

/// An MCP server that a role can serve. It needs `command` or `url`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table such as [servers.git]")]
pub(crate) struct ServerTable {
    /// A program that speaks MCP on stdio, then its arguments. There is no shell.
    #[schemars(with = "Option<Vec<TextOr<OutsideTable>>>")]
    pub(crate) command: Option<Spanned<Vec<TextOr<OutsideTable>>>>,
    /// Where `command` starts. The worktree by default.
    #[schemars(with = "Option<String>")]
    pub(crate) cwd: Option<Spanned<String>>,
    /// A Streamable HTTP endpoint. It may hold `{tenant}`.
    #[schemars(with = "Option<TextOr<OutsideTable>>")]
    pub(crate) url: Option<Spanned<TextOr<OutsideTable>>>,
    /// Sent with each request to `url`. Text may hold `{tenant}`, `{role}` and `{subject}`.
    #[schemars(with = "Option<BTreeMap<String, TextOr<OutsideTable>>>")]
    pub(crate) headers: Option<BTreeMap<Spanned<String>, TextOr<OutsideTable>>>,
    /// Sign in to `url` with OAuth: true, or a table.
    #[schemars(with = "Option<OAuthSetting>")]
    pub(crate) oauth: Option<Spanned<OAuthSetting>>,
    /// Put before the name of each tool and prompt.
    #[schemars(with = "Option<String>")]
    pub(crate) prefix: Option<Spanned<String>>,
    /// Another name or description for a tool, as in `tools.search_all = { name = "search" }`.
    pub(crate) tools: BTreeMap<String, Renamed>,
    /// Pass its instructions on to clients. False by default.
    pub(crate) instructions: bool,
    /// Let it ask the caller questions. False by default.
    pub(crate) elicitation: bool,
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

/// `None` for `false`.
pub(crate) struct OAuthSetting(pub(crate) Option<OAuthTable>);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct OAuthTable {
    /// Who signs in. "tenant" by default.
    pub(crate) per: Option<Per>,
    /// The scopes to ask for, and never more. By default, those that the server asks for.
    pub(crate) scopes: Option<Vec<String>>,
    /// A client that is registered already, or the URL of its metadata document.
    pub(crate) client_id: Option<String>,
    /// That client's secret.
    pub(crate) client_secret: Option<TextOr<OutsideTable>>,
    /// In place of a secret: that client's private key, in PEM.
    pub(crate) private_key: Option<OutsideTable>,
    /// "authorization_code" by default. "client_credentials" needs no person.
    pub(crate) grant: Option<Grant>,
    /// The only authorization server to use. By default, the one that the server names.
    pub(crate) issuer: Option<String>,
}

impl ServerTable {
    pub(crate) fn oauth(&self) -> Option<&OAuthTable> {
        self.oauth.as_ref()?.get_ref().0.as_ref()
    }

    pub(crate) fn values_from_outside(&self) -> impl Iterator<Item = &OutsideTable> {
        let named = [&self.env, &self.headers].into_iter().flatten().flat_map(BTreeMap::values);
        let words = self.command.iter().flat_map(Spanned::get_ref);
        let secret = self.oauth().and_then(|oauth| oauth.client_secret.as_ref());
        let all = named.chain(words).chain(self.url.as_ref().map(Spanned::get_ref)).chain(secret);
        all.filter_map(TextOr::table).chain(self.oauth().and_then(|it| it.private_key.as_ref()))
    }
}

impl<'de> Deserialize<'de> for OAuthSetting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match TextOr::deserialize(deserializer)? {
            TextOr::Table(table) => Ok(Self(Some(table))),
            TextOr::Text(text) => match text.parse() {
                Ok(is_on) => Ok(Self(bool::then(is_on, OAuthTable::default))),
                Err(_) => Err(de::Error::custom("expected true, or a table")),
            },
        }
    }
}
