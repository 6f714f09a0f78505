//! `rappmcp serve`

use std::io::{self, IsTerminal};
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, ensure};
use clap::Args;

use super::chosen::Chosen;
use super::selection::Selection;
use crate::backends::python::base_class::{FoundIn, Pin, is_offline};
use crate::backends::python::cache::ScanStore;
use crate::catalog::SnapshotHandle;
use crate::config::{Config, Environment, Location, Options, Seconds};
use crate::identity::{Caller, revocations};
use crate::model::TenantRole;
use crate::sys::os;
use crate::sys::watcher::Watcher;
use crate::{mcp, policy};

#[derive(Args)]
pub(super) struct Serve {
    /// An agent file, a folder of them, or an AGENTS.md; with no role, it is served with your own rights
    path: Option<PathBuf>,
    /// Serve every role and tenant over HTTP on HOST:PORT, by token
    #[arg(long, value_name = "ADDR")]
    pub(super) http: Option<String>,
    /// With --http on loopback, serve what stdio would to anyone who connects
    #[arg(long, requires = "http")]
    no_auth: bool,
    /// Append a JSON line to this file for each call
    #[arg(long, value_name = "FILE")]
    audit: Option<PathBuf>,
    /// Look at the folders this often, instead of watching them
    #[arg(long, value_name = "SECS")]
    poll: Option<Seconds>,
    #[command(flatten)]
    selection: Selection,
}

impl Serve {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let address = self.http.as_deref().map(|text| address(text, self.no_auth)).transpose()?;
        let remote = address.is_some() && !self.no_auth;
        ensure!(
            !(remote && self.selection.names_caller()),
            "over HTTP each request's token decides its role; leave out --role, --tenant and --token-file, or add --no-auth"
        );
        let options = Options { path: self.path, audit: self.audit, remote, ..Options::default() };
        let mut chosen = self.selection.choose(options)?;
        let config = chosen.config.clone();
        ensure!(
            !(remote && config.auth.keys.is_empty() && config.auth.issuers.is_empty()),
            "there is no way to authenticate: give the config a `key_file` or an issuer under [auth], or pass --no-auth on loopback"
        );
        let local = if remote { None } else { Some(chosen.identify().await?) };
        let tenant_roles = local.as_ref().map_or_else(
            || config.tenant_roles().collect(),
            |(_, caller)| vec![caller.tenant_role.clone()],
        );
        chosen.scan_store = Some(ScanStore::of_this_user());
        let (gateway, findings) =
            chosen.open(tenant_roles, Watcher::new(self.poll.map(|poll| poll.0))).await?;
        findings.log();
        let mut listener = None;
        if let Some(address) = &address {
            gateway
                .catalog
                .listen_at(listener.insert(mcp::http::bind(address).await?).local_addr()?);
        }
        if chosen.base_class.origin == FoundIn::BuiltIn
            && config.pythons().next().is_some()
            && !is_offline()
        {
            tokio::spawn(fetch_base_class_for_next_start());
        }
        if let Some((_, caller)) = &local {
            // The scan runs while the client is still getting ready.
            let handle = gateway.snapshots(caller);
            tracing::info!("serving {}", describe(&config, &caller.tenant_role));
            if address.is_none() && io::stdin().is_terminal() {
                tokio::spawn(greet_person(
                    handle,
                    caller.clone(),
                    how_to_connect(&chosen, &caller.tenant_role),
                ));
            }
        }
        gateway.catalog.keep_reloading(chosen.loader)?;
        tokio::spawn(revocations::keep_copying(
            gateway.catalog.configs(),
            gateway.verifier.store.clone(),
        ));

        let served = match (listener, local) {
            (None, None) => Ok(()),
            (None, Some((credential, caller))) => {
                mcp::stdio::serve(gateway.clone(), credential, caller.tenant_role.tenant.clone())
                    .await
            }
            (Some(listener), local) => {
                let everyone = local.map(|(credential, _)| credential);
                os::allow_many_connections();
                mcp::http::serve(gateway.clone(), listener, everyone).await
            }
        };
        gateway.shut_down().await;
        served?;
        Ok(ExitCode::SUCCESS)
    }
}

fn address(text: &str, no_auth: bool) -> anyhow::Result<Vec<SocketAddr>> {
    let found = text
        .to_socket_addrs()
        .with_context(|| format!("--http takes HOST:PORT, such as 127.0.0.1:8080, not {text:?}"))?;
    let found: Vec<_> = found.collect();
    let is_loopback = found.iter().all(|address| address.ip().is_loopback());
    ensure!(
        is_loopback || !no_auth,
        "--no-auth works only on loopback, such as 127.0.0.1:8080; elsewhere, set up [auth]"
    );
    Ok(found)
}

async fn fetch_base_class_for_next_start() {
    match Pin::embedded().fetch().await {
        Ok(_) => tracing::info!("fetched the pinned kernel, which the next start will use"),
        Err(error) => tracing::info!("staying with the built-in base class: {error}"),
    }
}

fn is_drop_in(config: &Config, tenant_role: &TenantRole) -> bool {
    config
        .tenant_role(tenant_role)
        .is_some_and(|(_, role)| matches!(role.environment, Environment::Inherited { .. }))
}

fn describe(config: &Config, tenant_role: &TenantRole) -> String {
    match &config.path {
        Some(path) => format!("the role {} of {}", config.name_of(tenant_role), path.display()),
        None if is_drop_in(config, tenant_role) => "agents with no role".to_owned(),
        None => format!("the stock role {}", tenant_role.role),
    }
}

fn how_to_connect(chosen: &Chosen, tenant_role: &TenantRole) -> String {
    if is_drop_in(&chosen.config, tenant_role) {
        return "Give it this same command line as its server's command.".to_owned();
    }
    let mut words = vec!["--role".to_owned(), tenant_role.role.to_string()];
    match chosen.loader.location() {
        Some(Location::Chosen(config)) => {
            words.extend(["--config".to_owned(), config.display().to_string()])
        }
        _ => words.extend(chosen.loader.options().no_config.then(|| "--no-config".to_owned())),
    }
    words.extend(chosen.arguments(tenant_role));
    let words = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
    format!(
        "This prints the settings for claude, codex, cursor, vscode or a generic one:\n\n    rappmcp client-config claude {words}"
    )
}

/// Whoever starts a stdio server by hand would otherwise see it do nothing.
async fn greet_person(handle: SnapshotHandle, caller: Arc<Caller>, how_to_connect: String) {
    let Ok(snapshot) = handle.settled().await else { return };
    let names: Vec<&str> = policy::view(&caller, &snapshot).map(|tool| tool.name()).collect();
    eprintln!("\nTools: {}", if names.is_empty() { "none".to_owned() } else { names.join(", ") });
    if let Some(worktree) = snapshot
        .resolved
        .as_ref()
        .and_then(|resolved| resolved.worktree(caller.worktree.as_deref()))
    {
        eprintln!("Working in: {}", worktree.display());
    }
    eprintln!("\nThis process speaks MCP on its standard input, so a client should start it.");
    eprintln!("{how_to_connect}\n\nPress Ctrl-C to stop.");
}
