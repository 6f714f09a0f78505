//! Secrets, values from outside and `redact`, as they are written.

use schemars::JsonSchema;
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize};
use toml::Spanned;

/// A number, a boolean or a string, as the text that it stands for; or a table.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub(crate) enum TextOr<T> {
    Text(String),
    Table(T),
}

/// A value that is kept out of the config, and masked wherever it shows. It needs `from` or `file`.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct OutsideTable {
    /// The variable that holds it: the gateway's, or with tenants the tenant's.
    pub(crate) from: Option<String>,
    /// The file that holds it.
    pub(crate) file: Option<String>,
    /// Put before it, as in "Bearer ".
    #[serde(default)]
    pub(crate) prefix: String,
}

/// Text to mask by its look.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Redaction {
    /// A regular expression.
    pub(crate) pattern: String,
}

/// A key that tools use and never hold. Its variable is set to a stand-in.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table with `hosts`, and `from` or `file`")]
pub(crate) struct SecretTable {
    /// The real value goes only to these. They need not be in `network`.
    #[schemars(with = "Option<Vec<String>>")]
    pub(crate) hosts: Option<Vec<Spanned<String>>>,
    /// The variable that holds it: the gateway's, or with tenants the tenant's. Its own name by default.
    pub(crate) from: Option<String>,
    /// In place of `from`: the file that holds it.
    pub(crate) file: Option<String>,
    /// Put before it, as in "Bearer ".
    pub(crate) prefix: Option<String>,
    /// The requests that its hosts may get, as in "GET /repos/acme/**". All by default.
    #[schemars(with = "Option<Vec<String>>")]
    pub(crate) allow: Option<Vec<Spanned<String>>>,
}

impl SecretTable {
    /// Key by key, so that an heir which only names another value keeps its parent's `allow`.
    pub(super) fn over(self, parent: Self) -> Self {
        let has_source = self.from.is_some() || self.file.is_some();
        let (from, file) =
            if has_source { (self.from, self.file) } else { (parent.from, parent.file) };
        Self {
            hosts: self.hosts.or(parent.hosts),
            from,
            file,
            prefix: self.prefix.or(parent.prefix),
            allow: self.allow.or(parent.allow),
        }
    }
}

impl<T> TextOr<T> {
    pub(crate) fn table(&self) -> Option<&T> {
        match self {
            Self::Text(_) => None,
            Self::Table(table) => Some(table),
        }
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => Ok(Self::Text(text)),
            toml::Value::Table(table) => {
                let table = table.try_into().map(Self::Table);
                table.map_err(|error| de::Error::custom(error.message().replace("field", "key")))
            }
            toml::Value::Array(_) => {
                Err(de::Error::custom("expected one value: a number, or text in quotes"))
            }
            scalar => Ok(Self::Text(scalar.to_string())),
        }
    }
}
