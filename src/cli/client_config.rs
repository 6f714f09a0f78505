//! `rappmcp client-config`

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::{Args, ValueEnum};
use serde_json::json;

use super::output::print;
use super::selection::Selection;
use crate::config::{Location, Options, ValueSource};
use crate::model::names::is_name_character;
use crate::sandbox::ResolvedRole;

/// A client must wait a little longer than the gateway, to hear why a call was stopped.
const TIMEOUT_MARGIN_SECONDS: u64 = 10;

#[derive(Args)]
pub(super) struct ClientConfig {
    client: Client,
    /// An agent file or a folder of them, to add to the role
    path: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Client {
    Claude,
    Codex,
    Cursor,
    Vscode,
    Generic,
}

impl Client {
    fn file(self) -> &'static str {
        match self {
            Self::Claude => ".mcp.json in the project",
            Self::Codex => "~/.codex/config.toml",
            Self::Cursor => ".cursor/mcp.json in the project",
            Self::Vscode => ".vscode/mcp.json in the project",
            Self::Generic => "the app's MCP settings",
        }
    }

    /// These start a server in the project that they work on, whichever worktree that is.
    fn starts_in_project(self) -> bool {
        matches!(self, Self::Claude | Self::Codex)
    }
}

impl ClientConfig {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let chosen = self.selection.choose(Options {
            path: self.path,
            wants_role: true,
            ..Options::default()
        })?;
        let (_, caller) = chosen.identify().await?;
        let resolved = ResolvedRole::of(&chosen.config, &caller.tenant_role)
            .context("the config lacks the chosen role")?;

        let mut args =
            vec!["serve".to_owned(), "--role".to_owned(), resolved.tenant_role.role.to_string()];
        let mut env = BTreeMap::new();
        match chosen.loader.location() {
            // Naming it would switch off the check that it is still the config that was trusted.
            Some(Location::Found(_)) => {
                drop(env.insert("SA_PROJECT_ROOT", text(&resolved.config.project_root)?))
            }
            Some(Location::Chosen(config)) => args.extend(["--config".to_owned(), text(config)?]),
            None => args.push("--no-config".to_owned()),
        }
        args.extend(chosen.arguments(&caller.tenant_role));
        if let Some(worktree) = resolved
            .worktree(caller.worktree.as_deref())
            .filter(|_| !self.client.starts_in_project())
        {
            env.insert("SA_WORKTREE", text(worktree)?);
        }

        let name = format!("rappmcp-{}", resolved.tenant_role.role);
        let command = text(&std::env::current_exe()?)?;
        let mut server = json!({ "command": command, "args": args });
        if !env.is_empty() {
            server["env"] = json!(env);
        }
        if matches!(self.client, Client::Cursor | Client::Vscode) {
            server["type"] = "stdio".into();
        }
        let variables = variables(&resolved);
        if self.client == Client::Codex && !variables.is_empty() {
            server["env_vars"] = json!(variables);
        }
        eprintln!("Add this to {}:", self.client.file());
        match self.client {
            Client::Codex => {
                let longest = resolved
                    .role
                    .timeouts
                    .iter()
                    .map(|&(_, it)| it)
                    .fold(resolved.role.timeout, Ord::max);
                let server = toml::Table::try_from(server)?;
                let seconds = longest.as_secs() + TIMEOUT_MARGIN_SECONDS;
                print(format!("[mcp_servers.{name}]\ntool_timeout_sec = {seconds}"))?;
                server.iter().try_for_each(|(key, value)| print(format!("{key} = {value}")))?;
            }
            Client::Vscode => print(format!("{:#}", json!({ "servers": { name: server } })))?,
            _ => print(format!("{:#}", json!({ "mcpServers": { name: server } })))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Those that the role takes from the gateway's environment. Codex passes on only what it is told to.
fn variables(resolved: &ResolvedRole) -> BTreeSet<String> {
    let Some(own) = resolved.role.isolated().filter(|_| !resolved.config.has_tenants) else {
        return BTreeSet::new();
    };
    let servers = || resolved.role.servers.iter().map(|server| server.get_ref());
    let patterns = own.pass_env.iter().chain(servers().flat_map(|server| &server.pass_env));
    let passed = patterns.flat_map(|pattern| {
        let is_name = pattern.as_str().chars().all(is_name_character);
        let set = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        set.filter(|name| pattern.matches(name)).chain(is_name.then(|| pattern.as_str().to_owned()))
    });
    let outside = own.outside.origins.values().filter_map(|origin| match origin {
        ValueSource::Variable(name) => Some(name.clone()),
        ValueSource::File(_) => None,
    });
    let redacted = own.outside.redact.iter().filter(|entry| !entry.starts_with('/')).cloned();
    passed
        .chain(outside)
        .chain(redacted)
        .chain(servers().filter_map(|it| it.remote()?.bearer_env.clone()))
        .collect()
}

fn text(path: &Path) -> anyhow::Result<String> {
    path.to_str()
        .map(Into::into)
        .with_context(|| format!("{} is not valid Unicode", path.display()))
}
