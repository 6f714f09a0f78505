//! `rappmcp login` and `rappmcp logout`

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::net::Ipv4Addr;
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use axum::Router;
use axum::http::Uri;
use axum::routing::get;
use clap::Args;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use super::output::print;
use super::selection::Selection;
use crate::backends::upstream::oauth::{Account, Callback, LOGIN_PORT, Vault, login_redirect};
use crate::config::{Endpoint, Grant, Options, Server};
use crate::identity::chosen_tenant;
use crate::mcp::http::serve_until;
use crate::model::Subject;
use crate::model::names::suggest;
use crate::sys::ambient::variable;

const PATIENCE: Duration = Duration::from_secs(600);
const LAST_PAGE: &str = "You can close this page. The terminal says how the sign-in went.\n";

#[derive(Args)]
pub(super) struct Login {
    /// The port on this machine that the browser comes back to; 0 takes a free one [default: 8766, or a free one]
    #[arg(long)]
    port: Option<u16>,
    #[command(flatten)]
    at: SignIn,
}

#[derive(Args)]
pub(super) struct SignIn {
    /// A server of the config that has `oauth`
    server: String,
    #[command(flatten)]
    selection: Selection,
}

impl Login {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let (server, account, own_url) = self.at.account().await?;
        let failed = |why: String| anyhow!("cannot sign in to `{}`: {why}", server.name);
        if server.oauth().is_some_and(|it| it.grant == Grant::ClientCredentials) {
            account.log_in_as_client().await.map_err(failed)?;
        } else {
            // A client that is registered already may have only the usual port.
            let is_registered = server.oauth().is_some_and(|it| it.client_id.is_some());
            let listener = listen(self.port.or(is_registered.then_some(LOGIN_PORT))).await?;
            let redirect = login_redirect(listener.local_addr()?.port());
            let attempt = account.begin(&redirect, own_url.as_ref()).await.map_err(failed)?;
            eprintln!("To sign in, open this address in a browser:\n");
            print(&attempt.url)?;
            eprintln!(
                "\nIf the browser is on another machine, paste here the address that it ends at."
            );
            open_in_browser(&attempt.url);
            let mut callbacks = callbacks(listener);
            let answered = async {
                loop {
                    match callbacks.recv().await? {
                        callback if attempt.is_answered_by(&callback) => return Some(callback),
                        _ => eprintln!("That is not the answer to this sign-in; still waiting."),
                    }
                }
            };
            let callback = tokio::time::timeout(PATIENCE, answered).await.ok().flatten();
            let callback =
                callback.ok_or_else(|| failed("nobody signed in within 10 minutes".to_owned()))?;
            account.complete(&attempt, &callback).await.map_err(failed)?;
        }
        print(format!("Signed in to `{}`.", server.name))?;
        Ok(ExitCode::SUCCESS)
    }
}

impl SignIn {
    pub(super) async fn log_out(self) -> anyhow::Result<ExitCode> {
        let (server, account, _) = self.account().await?;
        let name = &server.name;
        print(
            match account
                .log_out()
                .await
                .map_err(|why| anyhow!("cannot sign out of `{name}`: {why}"))?
            {
                None => format!("There was no sign-in to `{name}`."),
                Some(true) => format!("Signed out of `{name}`, and its tokens are revoked."),
                Some(false) => format!(
                    "Signed out of `{name}`. Its tokens are deleted here, but its provider has not revoked them."
                ),
            },
        )?;
        Ok(ExitCode::SUCCESS)
    }

    /// With the gateway's own address, if it has a public one.
    async fn account(self) -> anyhow::Result<(Arc<Server>, Arc<Account>, Option<url::Url>)> {
        let chosen = self.selection.choose(Options {
            wants_role: true,
            ignore_lock: true,
            ..Options::default()
        })?;
        let config = &chosen.config;
        // A sign-in is no role's, so only a token needs one.
        let (tenant, subject) = if chosen.has_token() {
            let (_, caller) = chosen.identify().await?;
            (Some(caller.tenant_role.tenant.to_string()), caller.as_subject())
        } else {
            (chosen.tenant.clone(), Subject::local())
        };
        let (tenant, settings) = chosen_tenant(config, tenant)?;
        let name = &self.server;
        let Some(server) = settings.servers().find(|it| it.name.as_str() == name) else {
            let known = BTreeSet::from_iter(settings.servers().map(|it| it.name.as_str()));
            bail!("no role has a server {name:?}; {}", suggest(name, known));
        };
        ensure!(
            server.endpoint != Endpoint::Incomplete,
            "a value that `{name}` takes from outside is not set; run `rappmcp check`"
        );
        let account =
            Account::of(server, tenant, &subject, &Vault::of(config, &chosen.verifier.store));
        let account = account.with_context(|| {
            format!("`{name}` has no sign-in; give [servers.{name}] a `url` and `oauth = true`")
        })?;
        Ok((
            server.clone(),
            account,
            config.http.public_url.as_ref().and_then(|it| it.parse().ok()),
        ))
    }
}

async fn listen(port: Option<u16>) -> anyhow::Result<TcpListener> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let bound = match bind(port.unwrap_or(LOGIN_PORT)).await {
        Err(_) if port.is_none() => bind(0).await,
        bound => bound,
    };
    bound.context("cannot listen for the browser's return; choose another port with --port")
}

/// Those that the browser brings, and those that are pasted.
fn callbacks(listener: TcpListener) -> mpsc::Receiver<Callback> {
    let (brought, callbacks) = mpsc::channel(8);
    let pasted = brought.clone();
    thread::spawn(move || {
        let queries = io::stdin()
            .lines()
            .map_while(Result::ok)
            .filter_map(|it| Some(Callback::parse(it.trim().split_once('?')?.1)));
        queries.for_each(|callback| drop(pasted.blocking_send(callback)));
    });
    let arrive = async move |uri: Uri| {
        let _ = brought.try_send(Callback::parse(uri.query().unwrap_or_default()));
        LAST_PAGE
    };
    let routes = Router::new().route("/callback", get(arrive));
    tokio::spawn(serve_until(listener, routes, std::future::pending()));
    callbacks
}

/// The address has been printed, so a browser that does not start is no error.
fn open_in_browser(url: &str) {
    let usual = match std::env::consts::OS {
        "macos" => "open",
        "windows" => "rundll32 url.dll,FileProtocolHandler",
        _ => "xdg-open",
    };
    let line = variable("BROWSER").or_else(|| io::stderr().is_terminal().then(|| usual.to_owned()));
    if let Some((program, arguments)) =
        line.and_then(|it| shlex::split(&it)).as_deref().and_then(<[_]>::split_first)
    {
        let _ = Command::new(program)
            .args(arguments)
            .arg(url)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
    }
}
