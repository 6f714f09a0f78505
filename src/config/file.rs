//! The config file as it is written: nothing merged, expanded or defaulted yet.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU16;

use serde::Deserialize;
use toml::Spanned;

use super::limits::NetworkSetting;
use super::values::{OneOrMore, PathOr, Pattern, Rate, Scalar, Seconds, Size, WebUrl};
use super::{Binding, Level, Rule, Sandbox};
use crate::names::{RoleName, StateName, TenantName};

/// The version of this format.
pub(super) const VERSION: u32 = 1;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ConfigFile {
    pub(super) version: Option<Spanned<u32>>,
    pub(super) default_role: Option<Spanned<RoleName>>,
    pub(super) python: Option<Spanned<String>>,
    pub(super) data_dir: Option<Spanned<String>>,
    pub(super) sandbox: Option<Sandbox>,
    pub(super) concurrency: Option<NonZeroU16>,
    pub(super) locked: Option<Spanned<bool>>,
    pub(super) require_pinned_kernel: Option<Spanned<bool>>,
    pub(super) roles: BTreeMap<RoleName, RoleTable>,
    pub(super) tenants: BTreeMap<TenantName, TenantTable>,
    pub(super) auth: AuthTable,
    pub(super) http: HttpTable,
    pub(super) audit: AuditTable,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as [roles.reviewer]")]
pub(super) struct RoleTable {
    pub(super) extends: Option<Spanned<String>>,
    pub(super) folders: Option<Vec<Spanned<PathOr<FolderTable>>>>,
    pub(super) commands: Option<Vec<Spanned<PathOr<CommandsTable>>>>,
    pub(super) chat_url: Option<WebUrl>,
    pub(super) workspace: Option<Vec<Spanned<String>>>,
    pub(super) tools: Option<Spanned<Vec<Spanned<Pattern>>>>,
    pub(super) deny: Vec<Spanned<Pattern>>,
    pub(super) approve: Vec<Spanned<Pattern>>,
    pub(super) rules: Vec<Rule>,
    pub(super) expect: Option<Expect>,
    pub(super) bind: Option<BTreeMap<String, Binding>>,
    pub(super) validate: Option<bool>,
    pub(super) timeout: Option<Seconds>,
    pub(super) timeouts: Option<HashMap<Pattern, Seconds>>,
    pub(super) level: Option<Spanned<Level>>,
    pub(super) read: Option<Vec<Spanned<String>>>,
    pub(super) write: Option<Vec<Spanned<String>>>,
    pub(super) network: Option<NetworkSetting>,
    pub(super) memory: Option<Size>,
    pub(super) path: Option<Vec<Spanned<String>>>,
    pub(super) max_output: Option<Spanned<Size>>,
    pub(super) env: Option<BTreeMap<Spanned<String>, Scalar>>,
    pub(super) env_file: Option<Spanned<String>>,
    pub(super) pass_env: Option<Vec<Pattern>>,
    pub(super) state: Option<StateName>,
    pub(super) background: Option<bool>,
    pub(super) concurrency: Option<NonZeroU16>,
    pub(super) rate: Option<Rate>,
    pub(super) delegates: Option<Vec<Spanned<RoleName>>>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FolderTable {
    pub(super) path: String,
    #[serde(default)]
    pub(super) recursive: bool,
    #[serde(default)]
    pub(super) prefix: String,
    pub(super) python: Option<String>,
    #[serde(default)]
    pub(super) preload: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CommandsTable {
    pub(super) path: String,
    #[serde(default)]
    pub(super) prefix: String,
    #[serde(default)]
    pub(super) strict: bool,
    #[serde(default)]
    pub(super) launchers: Vec<String>,
    #[serde(default)]
    pub(super) include: Vec<String>,
    #[serde(default)]
    pub(super) exclude: Vec<String>,
}

/// The tools that `check` asserts a role to have, and not to have.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Expect {
    pub(crate) allow: Vec<Spanned<Pattern>>,
    pub(crate) deny: Vec<Spanned<Pattern>>,
}

impl RoleTable {
    /// This table's keys replace `parent`'s, but restrictions add up.
    pub(super) fn over(self, parent: Self) -> Self {
        Self {
            extends: None,
            folders: self.folders.or(parent.folders),
            commands: self.commands.or(parent.commands),
            chat_url: self.chat_url.or(parent.chat_url),
            workspace: self.workspace.or(parent.workspace),
            tools: self.tools.or(parent.tools),
            deny: [parent.deny, self.deny].concat(),
            approve: [parent.approve, self.approve].concat(),
            rules: [parent.rules, self.rules].concat(),
            expect: self.expect,
            bind: self.bind.or(parent.bind),
            validate: self.validate.or(parent.validate),
            timeout: self.timeout.or(parent.timeout),
            timeouts: self.timeouts.or(parent.timeouts),
            level: self.level.or(parent.level),
            read: self.read.or(parent.read),
            write: self.write.or(parent.write),
            network: self.network.or(parent.network),
            memory: self.memory.or(parent.memory),
            path: self.path.or(parent.path),
            max_output: self.max_output.or(parent.max_output),
            env: self.env.or(parent.env),
            env_file: self.env_file.or(parent.env_file),
            pass_env: self.pass_env.or(parent.pass_env),
            // Sharing state means sharing trust, which must be asked for.
            state: self.state,
            background: self.background.or(parent.background),
            concurrency: self.concurrency.or(parent.concurrency),
            rate: self.rate.or(parent.rate),
            delegates: self.delegates,
        }
    }

    /// As [`Self::over`], but it is still the same role, so it keeps what an heir would not get.
    pub(super) fn overriding(self, role: &Self) -> Self {
        let merged = self.over(role.clone());
        Self {
            state: merged.state.or(role.state.clone()),
            expect: merged.expect.or(role.expect.clone()),
            delegates: merged.delegates.or(role.delegates.clone()),
            ..merged
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [tenants.acme]")]
pub(super) struct TenantTable {
    pub(super) roles: Vec<Spanned<RoleName>>,
    pub(super) worktrees: Option<Spanned<String>>,
    pub(super) server_url: Option<WebUrl>,
    pub(super) env_file: Option<Spanned<String>>,
    pub(super) concurrency: Option<NonZeroU16>,
    pub(super) rate: Option<Rate>,
    #[serde(default, rename = "override")]
    pub(super) overrides: BTreeMap<Spanned<RoleName>, RoleTable>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct AuthTable {
    pub(super) key_file: Option<Spanned<OneOrMore>>,
    pub(super) issuers: Vec<Spanned<IssuerTable>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table under [[auth.issuers]]")]
pub(super) struct IssuerTable {
    pub(super) issuer: String,
    pub(super) jwks_url: Option<WebUrl>,
    pub(super) public_key_file: Option<String>,
    pub(super) secret_env: Option<String>,
    pub(super) audience: OneOrMore,
    pub(super) role_claim: Option<OneOrMore>,
    pub(super) role_map: Option<BTreeMap<String, String>>,
    pub(super) tenant: Option<TenantName>,
    pub(super) tenant_claim: Option<OneOrMore>,
    pub(super) tenant_map: Option<BTreeMap<String, TenantName>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct HttpTable {
    pub(super) public_url: Option<WebUrl>,
    pub(super) allowed_origins: Vec<WebUrl>,
    pub(super) sessions: Option<bool>,
    pub(super) metrics: Option<std::net::SocketAddr>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct AuditTable {
    pub(super) path: Option<Spanned<String>>,
    pub(super) arguments: bool,
}
