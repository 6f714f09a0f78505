//! An upstream MCP server as one tenant has it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Pattern, Place};
use crate::model::Variables;
use crate::model::names::{ServerName, ToolName};

pub(crate) const SUBJECT_MARK: &str = "{subject}";

/// While two are equal, a reload keeps the running one.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Server {
    pub(crate) name: ServerName,
    pub(crate) prefix: String,
    /// By the server's own names.
    pub(crate) renamed: BTreeMap<String, Renamed>,
    pub(crate) instructions: bool,
    pub(crate) elicitation: bool,
    pub(crate) endpoint: Endpoint,
    /// Of its `command` and `cwd`, or its `url`, as written, and so the same in every checkout.
    pub(crate) sha256: String,
    /// Likewise of each of its headers, and of its `oauth`.
    pub(crate) credentials_sha256: BTreeMap<String, String>,
    /// A command's own variables, or the one that holds a URL's token.
    pub(crate) variables: Variables,
    pub(crate) pass_env: Vec<Pattern>,
    /// The names and patterns that those were asked for by.
    pub(crate) variable_names: Vec<String>,
    pub(crate) start_timeout: Duration,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table with `name` or `description`")]
pub(crate) struct Renamed {
    /// The name to serve it under, with no prefix added.
    pub(crate) name: Option<ToolName>,
    /// In place of its own.
    pub(crate) description: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Endpoint {
    Command(ServerCommand),
    Url(Box<Remote>),
    /// A value that its `command` or `url` takes from outside is not set.
    Incomplete,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct ServerCommand {
    pub(crate) program: PathBuf,
    /// Each is split where the worktree goes.
    pub(super) arguments: Vec<Vec<Concealed>>,
    pub(crate) cwd: Option<Place>,
    pub(crate) idle_timeout: Duration,
    /// Whether its process may read what it is installed with, beyond the role's grants.
    pub(crate) reads_own_installation: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Remote {
    pub(crate) url: Url,
    pub(crate) bearer_env: Option<String>,
    pub(crate) headers: Vec<Header>,
    pub(crate) oauth: Option<OAuth>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub(crate) name: String,
    pub(crate) value: Concealed,
    /// Whether it was written in the config, and so may hold placeholders.
    pub(crate) is_written: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct OAuth {
    pub(crate) per: Per,
    pub(crate) grant: Grant,
    pub(crate) scopes: Option<Vec<String>>,
    pub(crate) client_id: Option<String>,
    pub(crate) client_secret: Option<Concealed>,
    pub(crate) private_key: Option<Concealed>,
    pub(crate) issuer: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Per {
    #[default]
    Tenant,
    Subject,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Grant {
    #[default]
    AuthorizationCode,
    ClientCredentials,
}

/// Text that may be a secret, and so does not print.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Concealed(pub(crate) String);

impl fmt::Debug for Concealed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Concealed")
    }
}

impl Server {
    pub(crate) fn command(&self) -> Option<&ServerCommand> {
        if let Endpoint::Command(command) = &self.endpoint { Some(command) } else { None }
    }

    pub(crate) fn remote(&self) -> Option<&Remote> {
        if let Endpoint::Url(remote) = &self.endpoint { Some(remote) } else { None }
    }

    pub(crate) fn oauth(&self) -> Option<&OAuth> {
        self.remote()?.oauth.as_ref()
    }

    pub(crate) fn signs_in_subjects(&self) -> bool {
        self.oauth().is_some_and(|oauth| oauth.per == Per::Subject)
    }

    /// Whether it knows who is calling, and so may offer each subject something else.
    pub(crate) fn is_personal(&self) -> bool {
        let mut headers = self.remote().into_iter().flat_map(|remote| &remote.headers);
        self.signs_in_subjects()
            || headers.any(|header| header.is_written && header.value.0.contains(SUBJECT_MARK))
    }
}

impl ServerCommand {
    pub(crate) fn arguments(&self, worktree: &Path) -> Vec<OsString> {
        let worktree = worktree.to_string_lossy();
        let join =
            |parts: &Vec<Concealed>| Vec::from_iter(parts.iter().map(|it| &*it.0)).join(&worktree);
        self.arguments.iter().map(|parts| join(parts).into()).collect()
    }

    pub(crate) fn start_dir(&self, worktree: &Path) -> Option<PathBuf> {
        self.cwd.as_ref()?.within(Some(worktree))
    }
}

/// Whether the gateway sets it itself. `name` is in lower case.
pub(crate) fn is_own_header(name: &str) -> bool {
    const OWN: [&str; 7] = [
        "accept",
        "connection",
        "content-length",
        "content-type",
        "host",
        "last-event-id",
        "transfer-encoding",
    ];
    OWN.contains(&name) || name.starts_with("mcp-")
}
