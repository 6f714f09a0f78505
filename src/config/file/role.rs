//! A role's table as it is written, and how two of them merge.

use std::collections::{BTreeMap, HashMap};
use std::num::{NonZeroU16, NonZeroU32};

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::network::NetworkSetting;
use super::outside::{OutsideTable, Redaction, SecretTable, TextOr};
use crate::config::values::{PathOr, Pattern, Rate, Seconds, Size, WebUrl};
use crate::config::{Binding, Level, Operate, Rule};
use crate::model::names::{RoleName, ServerName, StateName, ToolName};

/// A role: its tools, and what its calls may use.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table such as [roles.reviewer]")]
pub(crate) struct RoleTable {
    /// A role to inherit from: one of this file, or a stock one such as "stock:reviewer".
    #[schemars(with = "Option<String>")]
    pub(crate) extends: Option<Spanned<String>>,
    /// Folders of agent files, in order. The first to offer a name keeps it.
    #[schemars(with = "Option<Vec<PathOr<FolderTable>>>")]
    pub(crate) folders: Option<Vec<Spanned<PathOr<FolderTable>>>>,
    /// Files such as AGENTS.md whose commands become tools.
    #[schemars(with = "Option<Vec<PathOr<CommandsTable>>>")]
    pub(crate) commands: Option<Vec<Spanned<PathOr<CommandsTable>>>>,
    /// Offers `brainstem_chat`, which asks the Brainstem at this URL.
    pub(crate) chat_url: Option<WebUrl>,
    /// The built-in tools that it gets, such as "read_file".
    #[schemars(with = "Option<Vec<String>>")]
    pub(crate) workspace: Option<Vec<Spanned<String>>>,
    /// More built-in tools, on top of the `workspace` that it inherits.
    #[schemars(with = "Vec<String>")]
    pub(crate) add_workspace: Vec<Spanned<String>>,
    /// The `[programs.*]` that it gets as tools.
    #[schemars(with = "Option<Vec<ToolName>>")]
    pub(crate) programs: Option<Vec<Spanned<ToolName>>>,
    /// The `[servers.*]` whose tools it gets, in order.
    #[schemars(with = "Option<Vec<ServerName>>")]
    pub(crate) servers: Option<Vec<Spanned<ServerName>>>,
    /// Globs for the tools that it gets. All by default.
    #[schemars(with = "Option<Vec<Pattern>>")]
    pub(crate) tools: Option<Spanned<Vec<Spanned<Pattern>>>>,
    /// Give it only the tools that declare themselves read-only. False by default.
    #[schemars(with = "Option<bool>")]
    pub(crate) read_only_tools: Option<Spanned<bool>>,
    /// Globs for the prompts of its servers that it gets. None by default.
    #[schemars(with = "Option<Vec<Pattern>>")]
    pub(crate) prompts: Option<Vec<Spanned<Pattern>>>,
    /// The URIs of its servers' resources that it gets, as in "docs://*". None by default.
    pub(crate) resources: Option<Vec<String>>,
    /// Globs for tools, prompts and URIs that it does not get, whatever else says. Adds to its parent's.
    #[schemars(with = "Vec<Pattern>")]
    pub(crate) deny: Vec<Spanned<Pattern>>,
    /// Globs for tools whose every call a person must confirm. Adds to its parent's.
    #[schemars(with = "Vec<Pattern>")]
    pub(crate) approve: Vec<Spanned<Pattern>>,
    /// Roles whose members decide on those calls, in place of the caller's own client.
    #[schemars(with = "Option<Vec<RoleName>>")]
    pub(crate) approvers: Option<Spanned<Vec<Spanned<RoleName>>>>,
    /// What its members may do to their tenant in the console. "none" by default. Not inherited.
    pub(crate) operate: Option<Operate>,
    /// Conditions on a call's arguments. Adds to its parent's.
    pub(crate) rules: Vec<Rule>,
    /// Tools that `rappmcp check` asserts it to have, and not to have. Not inherited.
    pub(crate) expect: Option<Expect>,
    /// Arguments that the gateway sets in place of the caller, as in `{ user = "{subject}" }`.
    pub(crate) bind: Option<BTreeMap<String, Binding>>,
    /// Check arguments against the tool's schema. True by default.
    pub(crate) validate: Option<bool>,
    /// A call's deadline: seconds, or text such as "90s". 120 by default.
    pub(crate) timeout: Option<Seconds>,
    /// Deadlines by tool, as in `{ "Test*" = "10m" }`. The longest matching pattern wins.
    #[schemars(with = "Option<HashMap<Pattern, Seconds>>")]
    pub(crate) timeouts: Option<HashMap<Spanned<Pattern>, Seconds>>,
    /// What a call may do to files. "read-only" by default.
    #[schemars(with = "Option<Level>")]
    pub(crate) level: Option<Spanned<Level>>,
    /// More files and folders that a call may read.
    #[schemars(with = "Option<Vec<String>>")]
    pub(crate) read: Option<Vec<Spanned<String>>>,
    /// More files and folders that a call may read and write.
    #[schemars(with = "Option<Vec<String>>")]
    pub(crate) write: Option<Vec<Spanned<String>>>,
    /// Files in the worktree that it may not read, as in a .gitignore. Adds to its parent's.
    #[schemars(with = "Vec<String>")]
    pub(crate) hide: Vec<Spanned<String>>,
    /// Its ancestors' `hide`, each list apart.
    #[serde(skip)]
    pub(crate) inherited_hide: Vec<Vec<Spanned<String>>>,
    /// True, false, a list of hosts, or a list of TCP ports. True by default; with tenants, false.
    #[schemars(with = "Option<NetworkSetting>")]
    pub(crate) network: Option<Spanned<NetworkSetting>>,
    /// Let the hosts in `network` and `secrets` have private addresses. False by default.
    pub(crate) private_network: Option<bool>,
    /// Keys that tools use and never hold, each in a table such as `[roles.reviewer.secrets.TOKEN]`.
    #[schemars(with = "BTreeMap<String, SecretTable>")]
    pub(crate) secrets: BTreeMap<Spanned<String>, SecretTable>,
    /// Variables whose values are masked in results, and patterns. Adds to its parent's.
    #[schemars(with = "Vec<TextOr<Redaction>>")]
    pub(crate) redact: Vec<Spanned<TextOr<Redaction>>>,
    /// A cap on each process's data: bytes, or text such as "1GiB".
    pub(crate) memory: Option<Size>,
    /// A cap on the number of a call's processes.
    pub(crate) processes: Option<NonZeroU32>,
    /// A cap on the memory of all of a call's processes: bytes, or text such as "2GiB".
    pub(crate) total_memory: Option<Size>,
    /// Folders to put first on a call's PATH.
    #[schemars(with = "Option<Vec<String>>")]
    pub(crate) path: Option<Vec<Spanned<String>>>,
    /// The size past which a result is cut. "1MiB" by default.
    #[schemars(with = "Option<Size>")]
    pub(crate) max_output: Option<Spanned<Size>>,
    /// Variables to set, as in `{ REGION = "eu", KEY = { file = "/run/secrets/key" } }`.
    #[schemars(with = "Option<BTreeMap<String, TextOr<OutsideTable>>>")]
    pub(crate) env: Option<BTreeMap<Spanned<String>, TextOr<OutsideTable>>>,
    /// An env file, all of whose variables are set.
    #[schemars(with = "Option<String>")]
    pub(crate) env_file: Option<Spanned<String>>,
    /// Globs for variables to copy from the gateway's environment; with tenants, the tenant's.
    pub(crate) pass_env: Option<Vec<Pattern>>,
    /// Names its HOME and data, which roles of one state share. The role's name by default.
    pub(crate) state: Option<StateName>,
    /// Give each subject its own HOME, data, TMPDIR and servers. False by default.
    pub(crate) state_per_subject: Option<bool>,
    /// Let processes outlive a call that has answered. False by default.
    pub(crate) background: Option<bool>,
    /// Its calls that run at once, in each tenant.
    pub(crate) concurrency: Option<NonZeroU16>,
    /// How often each subject may call, as in "120/m".
    pub(crate) rate: Option<Rate>,
    /// Roles whose tokens it may obtain at `/token`. Not inherited.
    #[schemars(with = "Option<Vec<RoleName>>")]
    pub(crate) delegates: Option<Vec<Spanned<RoleName>>>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FolderTable {
    /// A folder, or one Python file.
    pub(crate) path: String,
    /// Serve subfolders too.
    #[serde(default)]
    pub(crate) recursive: bool,
    /// Put before each tool's name.
    #[serde(default)]
    pub(crate) prefix: String,
    /// This folder's own interpreter.
    #[schemars(with = "Option<String>")]
    pub(crate) python: Option<Spanned<String>>,
    /// Packages to import ahead of calls, whatever their import does.
    #[serde(default)]
    pub(crate) preload: Vec<String>,
    /// Keep each file's worker, with its module loaded, for the same subject's later calls.
    #[serde(default)]
    pub(crate) reuse: bool,
    /// Packages for `rappmcp sync` to install, as in `["httpx", "pandas>=2"]`.
    #[serde(default)]
    pub(crate) dependencies: Vec<String>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CommandsTable {
    /// The Markdown file.
    pub(crate) path: String,
    /// Put before each tool's name.
    #[serde(default)]
    pub(crate) prefix: String,
    /// Keep only commands under headings about building, testing or running.
    #[serde(default)]
    pub(crate) strict: bool,
    /// Turn placeholders such as `<file>` into arguments. False by default.
    #[serde(default)]
    pub(crate) arguments: bool,
    /// More programs that a command may start with.
    #[serde(default)]
    pub(crate) launchers: Vec<String>,
    /// Tool names or command texts to offer although they would be skipped.
    #[serde(default)]
    pub(crate) include: Vec<String>,
    /// Tool names or command texts to leave out.
    #[serde(default)]
    pub(crate) exclude: Vec<String>,
}

/// The tools that `check` asserts a role to have, and not to have.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Expect {
    /// Tools that the role must have.
    #[schemars(with = "Vec<Pattern>")]
    pub(crate) allow: Vec<Spanned<Pattern>>,
    /// Tools that the role must not have.
    #[schemars(with = "Vec<Pattern>")]
    pub(crate) deny: Vec<Spanned<Pattern>>,
}

impl RoleTable {
    /// This table's keys replace `parent`'s, but restrictions add up.
    pub(crate) fn over(self, parent: Self) -> Self {
        // An heir that closes the network means to reach nothing, not even its parent's secrets' hosts.
        let is_closed = self.network.as_ref().is_some_and(|it| it.get_ref().is_closed());
        let mut inherited = parent.secrets;
        let mut secrets = self.secrets;
        for (name, own) in &mut secrets {
            *own = std::mem::take(own).over(inherited.remove(name).unwrap_or_default());
        }
        secrets.extend(inherited.into_iter().filter(|_| !is_closed));
        Self {
            extends: None,
            folders: self.folders.or(parent.folders),
            commands: self.commands.or(parent.commands),
            chat_url: self.chat_url.or(parent.chat_url),
            add_workspace: match self.workspace {
                Some(_) => self.add_workspace,
                None => [parent.add_workspace, self.add_workspace].concat(),
            },
            workspace: self.workspace.or(parent.workspace),
            programs: self.programs.or(parent.programs),
            servers: self.servers.or(parent.servers),
            tools: self.tools.or(parent.tools),
            read_only_tools: self.read_only_tools.or(parent.read_only_tools),
            prompts: self.prompts.or(parent.prompts),
            resources: self.resources.or(parent.resources),
            deny: [parent.deny, self.deny].concat(),
            approve: [parent.approve, self.approve].concat(),
            approvers: self.approvers.filter(|it| !it.get_ref().is_empty()).or(parent.approvers),
            operate: self.operate,
            rules: [parent.rules, self.rules].concat(),
            expect: self.expect,
            bind: self.bind.or(parent.bind),
            validate: self.validate.or(parent.validate),
            timeout: self.timeout.or(parent.timeout),
            timeouts: self.timeouts.or(parent.timeouts),
            level: self.level.or(parent.level),
            read: self.read.or(parent.read),
            write: self.write.or(parent.write),
            hide: self.hide,
            inherited_hide: [parent.inherited_hide, vec![parent.hide], self.inherited_hide]
                .concat(),
            network: self.network.or(parent.network),
            private_network: self.private_network.or(parent.private_network),
            secrets,
            redact: [parent.redact, self.redact].concat(),
            memory: self.memory.or(parent.memory),
            processes: self.processes.or(parent.processes),
            total_memory: self.total_memory.or(parent.total_memory),
            path: self.path.or(parent.path),
            max_output: self.max_output.or(parent.max_output),
            env: self.env.or(parent.env),
            env_file: self.env_file.or(parent.env_file),
            pass_env: self.pass_env.or(parent.pass_env),
            // Sharing state means sharing trust, which must be asked for.
            state: self.state,
            state_per_subject: self.state_per_subject.or(parent.state_per_subject),
            background: self.background.or(parent.background),
            concurrency: self.concurrency.or(parent.concurrency),
            rate: self.rate.or(parent.rate),
            delegates: self.delegates,
        }
    }

    /// As [`Self::over`], but it is still the same role, so it keeps what an heir would not get.
    pub(crate) fn overriding(self, role: &Self) -> Self {
        let merged = self.over(role.clone());
        Self {
            state: merged.state.or(role.state.clone()),
            expect: merged.expect.or(role.expect.clone()),
            operate: merged.operate.or(role.operate),
            delegates: merged.delegates.or(role.delegates.clone()),
            ..merged
        }
    }
}
