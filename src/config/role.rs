//! A role as it applies in one tenant: merged, expanded, and with its defaults.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::paths::Place;
use super::{
    Binding, Digests, Expect, Outside, Pattern, Pins, ProgramTool, Quota, RoleSpans, Rule,
    SandboxLimits, Server, Span,
};
use crate::agentsmd;
use crate::model::names::RoleName;
use crate::model::{Python, Variables, WorkspaceTool};
use crate::sys::checkout::Checkout;
use crate::sys::paths::real_path;

#[derive(Debug)]
pub(crate) struct Role {
    pub(crate) folders: Vec<Folder>,
    pub(crate) commands: Vec<Arc<CommandsFile>>,
    pub(crate) programs: Vec<Spanned<Arc<ProgramTool>>>,
    pub(crate) workspace: Vec<&'static WorkspaceTool>,
    pub(crate) chat_url: Option<String>,
    pub(crate) servers: Vec<Spanned<Arc<Server>>>,
    /// `None` lets every name through.
    pub(crate) tools: Option<Spanned<Vec<Spanned<Pattern>>>>,
    /// Where it is asked for.
    pub(crate) read_only_tools: Option<Span>,
    pub(crate) prompts: Vec<Spanned<Pattern>>,
    pub(crate) resources: Vec<String>,
    pub(crate) deny: Vec<Spanned<Pattern>>,
    pub(crate) approve: Vec<Spanned<Pattern>>,
    /// With none, the caller's own client is asked.
    pub(crate) approvers: Vec<RoleName>,
    pub(crate) operate: Operate,
    pub(crate) rules: Vec<Rule>,
    pub(crate) expect: Expect,
    pub(crate) bind: BTreeMap<String, Binding>,
    pub(crate) validate: bool,
    pub(crate) timeout: Duration,
    /// The longest pattern comes first.
    pub(crate) timeouts: Vec<(Spanned<Pattern>, Duration)>,
    pub(crate) max_output: usize,
    pub(crate) environment: Environment,
    pub(crate) background: bool,
    pub(crate) quota: Quota,
    pub(crate) delegates: Vec<RoleName>,
    pub(crate) spans: RoleSpans,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Operate {
    /// Nothing.
    #[default]
    None,
    /// See its calls, approvals, sessions, servers, access and audit trail.
    View,
    /// Also cancel calls, and shut subjects out.
    Control,
}

impl Operate {
    pub(crate) fn is_none(&self) -> bool {
        *self == Self::None
    }

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::View => "view",
            Self::Control => "control",
        }
    }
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
    /// Whether a file's worker is kept for its caller's later calls.
    pub(crate) reuse: bool,
    /// Under a lock, the only files that it may hold.
    pub(crate) locked: Option<Arc<Digests>>,
    pub(crate) dependencies: Vec<String>,
    /// Under a lock, the only packages that `sync` may have installed for it.
    pub(crate) pins: Option<Arc<Pins>>,
}

#[derive(Debug)]
pub(crate) enum Environment {
    /// Drop-in mode: the gateway's own variables, HOME and working directory.
    Inherited {
        data_dir: PathBuf,
    },
    Isolated(Box<IsolatedEnv>),
}

#[derive(Debug)]
pub(crate) struct IsolatedEnv {
    /// From `pass_env`, then `env_file`, then `env`.
    pub(crate) variables: Variables,
    pub(crate) pass_env: Vec<Pattern>,
    pub(crate) env_file: Option<PathBuf>,
    pub(crate) path: Vec<Place>,
    /// Holds `home`, `data` and `tmp`.
    pub(crate) state_dir: PathBuf,
    pub(crate) state_per_subject: bool,
    pub(crate) limits: SandboxLimits,
    /// Its own and its servers'.
    pub(crate) outside: Outside,
}

/// An AGENTS.md whose commands are tools.
#[derive(Debug)]
pub(crate) struct CommandsFile {
    pub(crate) place: Place,
    pub(crate) prefix: String,
    pub(crate) options: agentsmd::Options,
}

impl CommandsFile {
    pub(crate) fn at(path: &Path) -> Self {
        Self {
            place: Place::Fixed(path.into()),
            prefix: String::new(),
            options: agentsmd::Options::default(),
        }
    }

    /// The file's folder. If `worktree` is another checkout of its repository, it is the same
    /// folder there, so that each caller tests its own code.
    pub(crate) fn run_dir(&self, worktree: Option<&Path>) -> Option<PathBuf> {
        let dir = real_path(self.place.within(worktree)?.parent()?);
        let in_callers = || {
            let (its, callers) = (Checkout::containing(&dir)?, Checkout::containing(worktree?)?);
            let same_folder =
                callers.top.components().chain(dir.strip_prefix(&its.top).ok()?.components());
            (its.store == callers.store).then(|| same_folder.collect())
        };
        in_callers().or(Some(dir))
    }
}

impl Folder {
    /// The folder itself, or the one that holds the file.
    pub(crate) fn root(&self) -> &Path {
        self.path.parent().filter(|_| self.path.is_file()).unwrap_or(&self.path)
    }
}

impl Role {
    /// `None` in drop-in mode.
    pub(crate) fn isolated(&self) -> Option<&IsolatedEnv> {
        match &self.environment {
            Environment::Isolated(own) => Some(own),
            Environment::Inherited { .. } => None,
        }
    }

    pub(crate) fn rules_for(&self, tool: &str) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(move |rule| rule.tool.get_ref().matches(tool))
    }

    pub(crate) fn timeout_for(&self, tool: &str) -> Duration {
        self.timeout_where(|pattern| pattern.matches(tool))
    }

    pub(crate) fn timeout_where(&self, matches: impl Fn(&Pattern) -> bool) -> Duration {
        let special = self.timeouts.iter().find(|(pattern, _)| matches(pattern.get_ref()));
        special.map_or(self.timeout, |&(_, timeout)| timeout)
    }
}
