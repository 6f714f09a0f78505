//! A role as it applies in one tenant: merged, expanded, and with its defaults.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::paths::Place;
use super::{Binding, Limits, Pattern, Quota};
use crate::executor::{Python, Variables};
use crate::names::RoleName;
use crate::workspace::Spec;

#[derive(Debug)]
pub(crate) struct Role {
    pub(crate) folders: Vec<Folder>,
    pub(crate) workspace: Vec<&'static Spec>,
    /// `None` lets every name through.
    pub(crate) tools: Option<Vec<Pattern>>,
    pub(crate) deny: Vec<Pattern>,
    pub(crate) bind: BTreeMap<String, Binding>,
    pub(crate) validate: bool,
    pub(crate) timeout: Duration,
    /// The longest pattern comes first.
    pub(crate) timeouts: Vec<(Pattern, Duration)>,
    pub(crate) max_output: usize,
    pub(crate) environment: Environment,
    pub(crate) background: bool,
    pub(crate) quota: Quota,
    pub(crate) delegates: Vec<RoleName>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Folder {
    /// A folder, or one file.
    pub(crate) path: PathBuf,
    /// Whether its path holds `{tenant}`, which makes it that tenant's own.
    pub(crate) per_tenant: bool,
    pub(crate) recursive: bool,
    pub(crate) prefix: String,
    pub(crate) python: Python,
}

#[derive(Debug)]
pub(crate) enum Environment {
    /// Drop-in mode: the gateway's own variables, HOME and working directory.
    Inherited {
        data_dir: PathBuf,
    },
    Own(Own),
}

#[derive(Debug)]
pub(crate) struct Own {
    /// From `pass_env`, then `env_file`, then `env`.
    pub(crate) variables: Variables,
    pub(crate) env_file: Option<PathBuf>,
    pub(crate) path: Vec<Place>,
    /// Holds `home`, `data` and `tmp`.
    pub(crate) state_dir: PathBuf,
    pub(crate) limits: Limits,
}

impl Folder {
    /// The folder itself, or the one that holds the file.
    pub(crate) fn root(&self) -> &Path {
        self.path.parent().filter(|_| self.path.is_file()).unwrap_or(&self.path)
    }
}

impl Role {
    pub(crate) fn timeout_for(&self, tool: &str) -> Duration {
        let special = self.timeouts.iter().find(|(pattern, _)| pattern.matches(tool));
        special.map_or(self.timeout, |&(_, timeout)| timeout)
    }
}
