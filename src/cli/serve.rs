//! `rappmcp serve`

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::selection::{Chosen, Opened, Selection};
use crate::catalog::{Shelf, Terms};
use crate::config::{Environment, Seconds};
use crate::executor::os;
use crate::kernel::{Origin, Pin, is_offline};
use crate::mcp;
use crate::policy;
use crate::watcher::Watcher;

#[derive(Args)]
pub(super) struct Serve {
    /// An agent file or a folder of them; with no role, it is served with your own rights
    path: Option<PathBuf>,
    /// Look at the folders this often, instead of watching them
    #[arg(long, value_name = "SECS")]
    poll: Option<Seconds>,
    #[command(flatten)]
    selection: Selection,
}

impl Serve {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let watcher = Watcher::new(self.poll.map(|Seconds(interval)| interval));
        let Opened { gateway, chosen } = self.selection.open(self.path, watcher).await?;
        let Chosen { terms, caller, loader, kernel, findings, .. } = chosen;
        findings.log();
        gateway.catalog.keep_reloading(loader)?;
        if kernel.origin == Origin::BuiltIn
            && gateway.catalog.config().pythons().next().is_some()
            && !is_offline()
        {
            tokio::spawn(fetch_kernel_for_next_start());
        }
        // The scan runs while the client is still getting ready.
        let shelf = gateway.catalog.shelf(&caller.seat);
        tracing::info!("serving {} on stdio", describe(&terms));
        if io::stdin().is_terminal() {
            tokio::spawn(greet_person(shelf, terms));
        }
        let served = mcp::stdio::serve(gateway.clone(), caller, os::stop_requested()?).await;
        gateway.shut_down().await;
        served?;
        Ok(ExitCode::SUCCESS)
    }
}

async fn fetch_kernel_for_next_start() {
    match Pin::embedded().fetch().await {
        Ok(_) => tracing::info!("fetched the pinned kernel, which the next start will use"),
        Err(error) => tracing::info!("staying with the built-in base class: {error}"),
    }
}

fn describe(terms: &Terms) -> String {
    let role = &terms.seat.role;
    match (&terms.config.path, &terms.role.environment) {
        (Some(path), _) => format!("the role {role} of {}", path.display()),
        (None, Environment::Own(_)) => format!("the stock role {role}"),
        (None, Environment::Inherited { .. }) => "agents with no role".to_owned(),
    }
}

/// Whoever starts a stdio server by hand would otherwise see it do nothing.
async fn greet_person(shelf: Shelf, terms: Terms) {
    let snapshot = shelf.settled().await;
    let names: Vec<&str> = policy::view(&snapshot).map(|tool| tool.name()).collect();
    let config =
        terms.config.path.as_ref().map_or(String::new(), |path| format!(" --config {path:?}"));
    let connect = match terms.role.environment {
        Environment::Own(_) => format!(
            "This prints the settings for claude, codex, cursor, vscode or a generic one:\n\n    rappmcp client-config claude --role {}{config}",
            terms.seat.role
        ),
        Environment::Inherited { .. } => {
            "Give it this same command line as its server's command.".to_owned()
        }
    };
    eprintln!(
        "\nTools: {}\nWorking in: {}\n\nThis process speaks MCP on its standard input, so a client should start it.\n{connect}\n\nPress Ctrl-C to stop.",
        if names.is_empty() { "none".to_owned() } else { names.join(", ") },
        terms.usual_envelope.cwd.display(),
    );
}
