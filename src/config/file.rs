//! The config file as it is written: nothing merged, expanded or defaulted yet.
//!
//! These doc comments are the hover text of the JSON Schema. `Spanned` has no schema, so a key
//! that holds one repeats its type without it.

mod network;
mod outside;
mod program;
mod role;
mod server;

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

pub(super) use self::network::{NetworkEntry, NetworkSetting};
pub(super) use self::outside::{OutsideTable, Redaction, SecretTable, TextOr};
pub(super) use self::program::ProgramTable;
pub(crate) use self::role::Expect;
pub(super) use self::role::{CommandsTable, FolderTable, RoleTable};
pub(super) use self::server::{OAuthSetting, OAuthTable, ServerTable};
use super::Sandbox;
use super::values::{OneOrMore, Rate, Seconds, Size, WebUrl};
use crate::model::names::{Namespace, RoleName, ServerName, TenantName, ToolName};

pub(crate) const MAX_SIZE: ByteSize = ByteSize::mib(1);

/// Which tools each role gets, and what its calls may use. Paths are relative to this file.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ConfigFile {
    /// The version of this format: 1 or 2. 1 by default.
    #[schemars(with = "Option<u32>", range(min = 1, max = 2))]
    pub(super) version: Option<Spanned<u32>>,
    /// The role when neither `--role` nor `SA_ROLE` names one.
    #[schemars(with = "Option<RoleName>")]
    pub(super) default_role: Option<Spanned<RoleName>>,
    /// The interpreter: a path, or a name to find on PATH. `python3` by default.
    #[schemars(with = "Option<String>")]
    pub(super) python: Option<Spanned<String>>,
    /// Holds each role's state, and revoked tokens. `~/.rappmcp/data` by default.
    #[schemars(with = "Option<String>")]
    pub(super) data_dir: Option<Spanned<String>>,
    /// How strictly limits are enforced. "best-effort" by default; with tenants, "required".
    #[schemars(with = "Option<Sandbox>")]
    pub(super) sandbox: Option<Spanned<Sandbox>>,
    /// Calls that run at once, in all tenants together. 8 per core by default.
    pub(super) concurrency: Option<NonZeroU16>,
    /// What idle workers may take together, as in "4GiB". Half of the machine's memory by default.
    pub(super) pool_memory: Option<Size>,
    /// Withhold tools that differ from `rappmcp.lock`. False by default.
    #[schemars(with = "Option<bool>")]
    pub(super) locked: Option<Spanned<bool>>,
    /// Refuse this config unless the pinned kernel is in use. False by default.
    #[schemars(with = "Option<bool>")]
    pub(super) require_pinned_kernel: Option<Spanned<bool>>,
    /// The roles, each in a table such as `[roles.reviewer]`.
    #[schemars(with = "BTreeMap<RoleName, RoleTable>")]
    pub(super) roles: BTreeMap<RoleName, Spanned<RoleTable>>,
    /// Programs as tools, each in a table such as `[programs.test]`.
    #[schemars(with = "BTreeMap<ToolName, ProgramTable>")]
    pub(super) programs: BTreeMap<Spanned<ToolName>, ProgramTable>,
    /// Other MCP servers, each in a table such as `[servers.git]`.
    #[schemars(with = "BTreeMap<ServerName, ServerTable>")]
    pub(super) servers: BTreeMap<Spanned<ServerName>, ServerTable>,
    /// The tenants, each in a table such as `[tenants.acme]`. With none there is one, "default".
    pub(super) tenants: BTreeMap<TenantName, TenantTable>,
    /// Whose tokens are accepted.
    pub(super) auth: AuthTable,
    /// Settings for `serve --http`.
    pub(super) http: HttpTable,
    /// The audit trail.
    pub(super) audit: AuditTable,
    /// How approvers are told that a call waits for them.
    pub(super) approvals: ApprovalsTable,
    /// The store through which replicas share rates, revocations and approvals.
    pub(super) cluster: Option<ClusterTable>,
}

impl ConfigFile {
    /// The roles' own tables, and the tenants' overrides.
    pub(super) fn role_tables(&self) -> impl Iterator<Item = &RoleTable> {
        let overrides = self.tenants.values().flat_map(|tenant| tenant.overrides.values());
        self.roles.values().map(Spanned::get_ref).chain(overrides)
    }
}

/// A tenant: its roles, and what it has of its own.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as [tenants.acme]")]
pub(super) struct TenantTable {
    /// The roles that it has.
    #[schemars(with = "Vec<RoleName>")]
    pub(super) roles: Vec<Spanned<RoleName>>,
    /// Its default worktree. A token's worktree must be beneath it.
    #[schemars(with = "Option<String>")]
    pub(super) worktrees: Option<Spanned<String>>,
    /// `SA_SERVER_URL` for its calls.
    pub(super) server_url: Option<WebUrl>,
    /// Its environment, which a role's `pass_env` picks from.
    #[schemars(with = "Option<String>")]
    pub(super) env_file: Option<Spanned<String>>,
    /// Its calls that run at once.
    pub(super) concurrency: Option<NonZeroU16>,
    /// How often it may call, as in "6000/m".
    pub(super) rate: Option<Rate>,
    /// Changes to its roles, as in `override.reviewer = { timeout = "2m" }`.
    #[serde(default, rename = "override")]
    #[schemars(with = "BTreeMap<RoleName, RoleTable>")]
    pub(super) overrides: BTreeMap<Spanned<RoleName>, RoleTable>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct AuthTable {
    /// The key for the gateway's own tokens. In a list, the first signs and all verify.
    #[schemars(with = "Option<OneOrMore>")]
    pub(super) key_file: Option<Spanned<OneOrMore>>,
    /// Outside issuers, each under `[[auth.issuers]]`.
    #[schemars(with = "Vec<IssuerTable>")]
    pub(super) issuers: Vec<Spanned<IssuerTable>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table under [[auth.issuers]]")]
pub(super) struct IssuerTable {
    /// Its tokens' `iss`. Its keys come by OIDC discovery, unless another source is given.
    pub(super) issuer: String,
    /// The URL of its key set.
    pub(super) jwks_url: Option<WebUrl>,
    /// A PEM file that holds its public key.
    pub(super) public_key_file: Option<String>,
    /// The variable that holds its shared secret.
    pub(super) secret_env: Option<String>,
    /// The accepted `aud`, or a list of them.
    pub(super) audience: OneOrMore,
    /// The claim that holds the roles, or a path of keys to it. "role" by default.
    pub(super) role_claim: Option<OneOrMore>,
    /// Claimed values to ROLE, TENANT/ROLE, */ROLE or a list of those. When present, no other value counts.
    pub(super) role_map: Option<BTreeMap<String, OneOrMore>>,
    /// The claims that rules see as `claims`, and that the audit trail records.
    #[serde(default)]
    pub(super) claims: Vec<String>,
    /// The client that the console signs people in as. By default it registers itself.
    pub(super) console_client_id: Option<String>,
    /// The variable that holds that client's secret, if it has one.
    pub(super) console_secret_env: Option<String>,
    /// The tenant that its tokens act in.
    pub(super) tenant: Option<TenantName>,
    /// In place of `tenant`: the claim that names it, or a path of keys to that claim.
    pub(super) tenant_claim: Option<OneOrMore>,
    /// The values of `tenant_claim` to tenants.
    pub(super) tenant_map: Option<BTreeMap<String, TenantName>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct HttpTable {
    /// The URL that clients use.
    pub(super) public_url: Option<WebUrl>,
    /// The origins that browsers may call from. Loopback ones by default.
    pub(super) allowed_origins: Vec<WebUrl>,
    /// The scopes that clients are told to ask their issuer for.
    #[schemars(with = "Vec<String>")]
    pub(super) scopes: Vec<Spanned<String>>,
    /// False serves older clients without sessions. True by default.
    pub(super) sessions: Option<bool>,
    /// IP:PORT of a listener for metrics.
    pub(super) metrics: Option<std::net::SocketAddr>,
    /// How long to go on serving after SIGTERM. None by default; with `[cluster]`, 5 seconds.
    pub(super) drain: Option<Seconds>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as [cluster]")]
pub(super) struct ClusterTable {
    /// The variable that holds the URL of a Redis or Valkey server.
    #[schemars(with = "String")]
    pub(super) redis_url_env: Spanned<String>,
    /// Keeps this deployment's keys apart from another's in the same Redis. "default" by default.
    #[schemars(with = "Option<String>")]
    pub(super) namespace: Option<Namespace>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct AuditTable {
    /// The file to append it to.
    #[schemars(with = "Option<String>")]
    pub(super) path: Option<Spanned<String>>,
    /// Record arguments, and not only their digest.
    pub(super) arguments: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ApprovalsTable {
    /// A URL that is sent JSON with a `text` and a `link` for each call that waits for an approver.
    #[schemars(with = "Option<TextOr<OutsideTable>>")]
    pub(super) webhook: Option<Spanned<TextOr<OutsideTable>>>,
}
