//! What a role's calls may touch, written so that it reads the same on every machine.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::commands::Commands;
use super::network::{NetworkRights, SecretRights};
use crate::config::{
    Binding, Config, IsolatedEnv, Level, Place, Role, Server, ValueSource, Version,
};
use crate::model::names::{ServerName, ToolName};
use crate::sandbox::ResolvedRole;
use crate::sys::ambient;
use crate::sys::digest::json_sha256;
use crate::sys::paths::with_slashes;

/// Enough to tell that a value changed.
const DIGEST_LENGTH: usize = 16;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rights {
    pub(super) level: Level,
    pub(super) network: NetworkRights,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) private_network: bool,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) secrets: BTreeMap<String, SecretRights>,
    /// Where each value from outside comes from, by the name of its variable or secret.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) sources: BTreeMap<String, String>,
    /// Variables' names, and a digest for each pattern, which may hold part of a secret.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) redact: BTreeSet<String>,
    pub(super) read: BTreeSet<String>,
    pub(super) write: BTreeSet<String>,
    /// The role's own list and each that it inherits, since order and `!` count within a list.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) hide: Vec<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) processes: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) total_memory: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) state_per_subject: bool,
    pub(super) path: BTreeSet<String>,
    pub(super) folders: BTreeSet<String>,
    /// Those among them whose workers are kept.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) reuse: BTreeSet<String>,
    /// Of all its folders, less the URL of any, which may hold a secret.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) dependencies: BTreeSet<String>,
    pub(super) commands: BTreeSet<Commands>,
    /// A digest of each, since a command may hold a secret.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) programs: BTreeMap<ToolName, String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) version_2: bool,
    /// A digest, since a URL may hold a secret.
    pub(super) chat_url: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) servers: BTreeMap<ServerName, ServerRights>,
    /// The tenant's `worktrees`.
    pub(super) worktrees: Option<String>,
    /// Names and `pass_env` patterns, never values.
    pub(super) variables: BTreeSet<String>,
    pub(super) env_file: Option<String>,
    /// Set when it is not the role's own.
    pub(super) state: Option<String>,
    pub(super) background: bool,
    pub(super) validate: bool,
    /// A digest for each argument, since a bound value may be secret.
    pub(super) bind: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ServerRights {
    /// Of its `command` or `url`, which may hold a secret.
    pub(super) digest: String,
    /// Names and `pass_env` patterns, never values.
    pub(super) variables: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) reads_own_installation: bool,
    /// A digest of each header and of `oauth`, as they are written.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) credentials: BTreeMap<String, String>,
    /// The name that each renamed tool is served under.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) renamed: BTreeMap<String, ToolName>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) instructions: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) elicitation: bool,
}

impl ServerRights {
    fn of(server: &Server) -> Self {
        let short = |sha256: &String| sha256[..DIGEST_LENGTH].to_owned();
        let renamed =
            server.renamed.iter().filter_map(|(own, it)| Some((own.clone(), it.name.clone()?)));
        Self {
            digest: short(&server.sha256),
            variables: server.variable_names.iter().cloned().collect(),
            reads_own_installation: server.command().is_some_and(|it| it.reads_own_installation),
            credentials: server
                .credentials_sha256
                .iter()
                .map(|(name, it)| (name.clone(), short(it)))
                .collect(),
            renamed: renamed.collect(),
            instructions: server.instructions,
            elicitation: server.elicitation,
        }
    }

    pub(super) fn grants(&self, name: &ServerName) -> Vec<String> {
        let switches = [
            (self.reads_own_installation, "its own installation"),
            (self.instructions, "its instructions"),
            (self.elicitation, "its questions"),
        ];
        let all = [format!("the digest {}", self.digest)]
            .into_iter()
            .chain(switches.into_iter().filter(|it| it.0).map(|it| it.1.to_owned()))
            .chain(self.variables.iter().map(|it| format!("the variable {it}")))
            .chain(
                self.credentials
                    .iter()
                    .map(|(what, digest)| format!("{what} of the digest {digest}")),
            )
            .chain(self.renamed.iter().map(|(own, served)| format!("its tool {own} as {served}")));
        all.map(|what| format!("{name} with {what}")).collect()
    }
}

impl Rights {
    /// `None` in drop-in mode, which has no role.
    pub(super) fn of(resolved: &ResolvedRole) -> Option<Self> {
        let ResolvedRole { config, role, tenant_role, .. } = resolved;
        let own = role.isolated()?;
        let shown = |path: &Path| portable(config, path);
        let place = |place: &Place| as_written(config, place);
        let places = |places: &[Place]| places.iter().map(place).collect();
        let state = own.state_dir.file_name().map(|name| name.to_string_lossy().into_owned());
        let bind = role.bind.iter().map(|(name, binding)| {
            let template = binding.value(|fact| Some(format!("{{{fact:?}}}"))).unwrap_or_default();
            (name.clone(), digest(template))
        });
        let servers = role
            .servers
            .iter()
            .map(|it| (it.get_ref().name.clone(), ServerRights::of(it.get_ref())));
        let programs = role.programs.iter().map(|program| {
            let program = program.get_ref();
            (program.definition.name.clone(), program.sha256[..DIGEST_LENGTH].to_owned())
        });
        let sources = own.outside.origins.iter().map(|(name, origin)| match origin {
            ValueSource::Variable(variable) => (name.clone(), format!("the variable {variable}")),
            ValueSource::File(path) => (name.clone(), format!("the file {}", shown(path))),
        });
        let redact = own.outside.redact.iter().map(|entry| match entry.starts_with('/') {
            true => format!("the pattern with the digest {}", digest(entry.as_str().into())),
            false => entry.clone(),
        });
        let dependencies = role.folders.iter().flat_map(|folder| &folder.dependencies);
        let dependencies = dependencies.map(|text| match text.split_once('@') {
            Some((name, url)) => {
                format!("{} from the URL with the digest {}", name.trim(), digest(url.into()))
            }
            None => text.clone(),
        });
        let list = own.limits.network.host_list();
        Some(Self {
            private_network: list.is_some_and(|list| list.private_network),
            secrets: SecretRights::of(&own.limits.network),
            sources: sources.collect(),
            redact: redact.collect(),
            level: own.limits.level,
            network: (&own.limits.network).into(),
            read: places(&own.limits.read),
            write: places(&own.limits.write),
            hide: own.limits.hide.0.clone(),
            processes: own.limits.tree.processes,
            total_memory: own.limits.tree.memory,
            state_per_subject: own.state_per_subject,
            path: places(&own.path),
            folders: role.folders.iter().map(|folder| shown(&folder.path)).collect(),
            reuse: role.folders.iter().filter(|it| it.reuse).map(|it| shown(&it.path)).collect(),
            dependencies: dependencies.collect(),
            commands: role.commands.iter().map(|it| Commands::of(it, place(&it.place))).collect(),
            programs: programs.collect(),
            version_2: config.version >= Version::Two,
            chat_url: role.chat_url.as_deref().map(|url| digest(url.into())),
            servers: servers.collect(),
            worktrees: resolved
                .tenant()
                .worktree
                .as_deref()
                .filter(|_| config.has_tenants)
                .map(shown),
            variables: variables(role, own),
            env_file: own.env_file.as_deref().map(shown),
            state: state.filter(|state| state != tenant_role.role.as_str()),
            background: role.background,
            validate: role.validate,
            bind: bind.collect(),
        })
    }
}

fn digest(value: serde_json::Value) -> String {
    json_sha256(value)[..DIGEST_LENGTH].to_owned()
}

/// A pattern stands for what it passes, which differs from one machine to the next.
fn variables(role: &Role, own: &IsolatedEnv) -> BTreeSet<String> {
    let names = own.variables.iter().map(|(name, _)| name.to_string_lossy().into_owned());
    let set = names.filter(|name| !own.pass_env.iter().any(|pattern| pattern.matches(name)));
    // Whether one of these is set differs too. A secret's holds nothing, and has its own entry.
    let secrets = SecretRights::of(&own.limits.network);
    let outside = own.outside.origins.keys().filter(|name| !name.contains('.')).cloned();
    let set = set.chain(outside).filter(|name| !secrets.contains_key(name));
    let binds_token = role.bind.values().any(Binding::holds_auth_token);
    set.chain(own.pass_env.iter().map(|pattern| pattern.as_str().to_owned()))
        .chain(binds_token.then(|| "SA_AUTH_TOKEN".to_owned()))
        .collect()
}

pub(in crate::inspect) fn as_written(config: &Config, place: &Place) -> String {
    match place {
        Place::Fixed(path) => portable(config, path),
        Place::InWorktree(rest) => beneath("{worktree}", rest),
    }
}

/// `path` as a config would write it.
pub(in crate::inspect) fn portable(config: &Config, path: &Path) -> String {
    let (folder, home) = (config.path.as_deref().and_then(Path::parent), ambient::home());
    let anchors =
        [(".", folder), ("{project_root}", Some(&*config.project_root)), ("~", Some(&*home))];
    let from_anchor = |(name, dir): (&str, Option<&Path>)| {
        let dir = dir.filter(|dir| dir.parent().is_some())?;
        Some(beneath(name, path.strip_prefix(dir).ok()?))
    };
    anchors.into_iter().find_map(from_anchor).unwrap_or_else(|| with_slashes(path))
}

fn beneath(anchor: &str, rest: &Path) -> String {
    format!("{anchor}/{}", with_slashes(rest)).trim_end_matches('/').to_owned()
}
