//! An upstream MCP server as one tenant has it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use url::Url;

use crate::model::Variables;
use crate::model::names::ServerName;

/// While two are equal, a reload keeps the running one.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Server {
    pub(crate) name: ServerName,
    pub(crate) prefix: String,
    pub(crate) endpoint: Endpoint,
    /// Of its `command` or `url` as written, and so the same in every checkout.
    pub(crate) sha256: String,
    /// A command's own variables, or the one that holds a URL's token.
    pub(crate) variables: Variables,
    /// The names and patterns that those were asked for by.
    pub(crate) variable_names: Vec<String>,
    pub(crate) start_timeout: Duration,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Endpoint {
    Command(ServerCommand),
    Url { url: Url, bearer_env: Option<String> },
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct ServerCommand {
    pub(crate) program: PathBuf,
    /// Each is split where the worktree goes.
    pub(super) arguments: Vec<Vec<String>>,
    pub(crate) idle_timeout: Duration,
    /// Whether its process may read what it is installed with, beyond the role's grants.
    pub(crate) reads_own_installation: bool,
}

impl Server {
    pub(crate) fn command(&self) -> Option<&ServerCommand> {
        match &self.endpoint {
            Endpoint::Command(command) => Some(command),
            Endpoint::Url { .. } => None,
        }
    }
}

impl ServerCommand {
    pub(crate) fn arguments(&self, worktree: &Path) -> Vec<OsString> {
        let worktree = worktree.to_string_lossy();
        self.arguments.iter().map(|parts| parts.join(&worktree).into()).collect()
    }
}
