//! The flags that choose a config and a caller, and the gateway that they lead to.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use clap::Args;

use super::kernel::KernelChoice;
use crate::ambient::{self, variable};
use crate::audit::Trail;
use crate::catalog::Catalog;
use crate::catalog::reach::{self, Findings};
use crate::config::{CommandsFile, Config, Loader, Options, Seat, Seconds, WebUrl};
use crate::executor::Executor;
use crate::gateway::Gateway;
use crate::identity::{Asked, Caller, Pass, TokenSource, Verifier};
use crate::kernel::{Kernel, Origin};
use crate::sources::{Loaded, commands};
use crate::watcher::Watcher;

pub(super) const DEFAULT_SCAN_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Args)]
pub(super) struct ConfigChoice {
    /// The config file [else RAPPMCP_CONFIG, else a trusted rappmcp.toml here, else the user's]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Use no config file
    #[arg(long, conflicts_with = "config")]
    no_config: bool,
}

impl ConfigChoice {
    /// For commands that run no agent, and so care for neither kernel nor worktree.
    pub(super) fn load_for_tokens(self) -> anyhow::Result<Config> {
        let options = Options { kernel_is_pinned: true, remote: true, ..Options::default() };
        Ok(Loader::new(Options { config: self.config, no_config: self.no_config, ..options })?
            .load()?)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Choosing tools")]
pub(super) struct Selection {
    /// The role to act as [else SA_ROLE, else the config's default_role]
    #[arg(long)]
    pub(super) role: Option<String>,
    /// The tenant to act in [else RAPPMCP_TENANT, else the only one]
    #[arg(long)]
    pub(super) tenant: Option<String>,
    /// Act as the token in this file [else as RAPPMCP_TOKEN]
    #[arg(long, value_name = "FILE")]
    pub(super) token_file: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigChoice,
    /// The interpreter for agents [else RAPPMCP_PYTHON, else the config's, else python3]
    #[arg(long, value_name = "PROGRAM")]
    python: Option<PathBuf>,
    #[command(flatten)]
    kernel: KernelChoice,
    /// Offer brainstem_chat, which asks the Brainstem here [with no role, else RAPPMCP_BRAINSTEM_URL]
    #[arg(long, value_name = "URL")]
    chat_url: Option<WebUrl>,
    /// Look for agents in PATH's subfolders too
    #[arg(long)]
    recursive: bool,
    /// A call's deadline with no role, or a cap on a role's [else RAPPMCP_TIMEOUT, else 120]
    #[arg(long, value_name = "SECS")]
    timeout: Option<Seconds>,
    /// How long one file may take to load [else RAPPMCP_SCAN_TIMEOUT, else 10]
    #[arg(long, value_name = "SECS")]
    scan_timeout: Option<Seconds>,
}

/// A config that loaded, with nothing started yet.
pub(super) struct Chosen {
    pub(super) config: Arc<Config>,
    pub(super) loader: Loader,
    pub(super) kernel: Kernel,
    verifier: Verifier,
    asked: Asked,
    tenant: Option<String>,
    token_file: Option<PathBuf>,
    pub(super) scan_timeout: Option<Duration>,
}

/// A gateway for the one caller that started this process.
pub(super) struct Opened {
    pub(super) gateway: Arc<Gateway>,
    pub(super) pass: Arc<Pass>,
    pub(super) caller: Arc<Caller>,
    pub(super) findings: Findings,
}

impl Selection {
    /// Whether a flag says who the caller is.
    pub(super) fn names_caller(&self) -> bool {
        self.role.is_some() || self.tenant.is_some() || self.token_file.is_some()
    }

    /// `options` holds what the command itself adds.
    pub(super) fn choose(self, options: Options) -> anyhow::Result<Chosen> {
        let asked = Asked::new(self.role);
        let scan_timeout = seconds(self.scan_timeout, "RAPPMCP_SCAN_TIMEOUT")?;
        let kernel = self.kernel.find()?;
        let token_file = self.token_file.as_deref().map(ambient::absolute);
        let has_identity =
            self.tenant.is_some() || token_file.is_some() || token_variable().is_some();
        let loader = Loader::new(Options {
            config: self.config.config,
            no_config: self.config.no_config,
            wants_role: options.wants_role || has_identity || !matches!(asked, Asked::Nothing),
            recursive: self.recursive,
            chat_url: self.chat_url.map(|url| url.1),
            python: self.python.or_else(|| variable("RAPPMCP_PYTHON").map(Into::into)),
            timeout: seconds(self.timeout, "RAPPMCP_TIMEOUT")?,
            kernel_is_pinned: kernel.is_pinned,
            ..options
        })?;
        let (config, verifier) = (Arc::new(loader.load()?), Verifier::default());
        Ok(Chosen {
            config,
            loader,
            kernel,
            verifier,
            asked,
            tenant: self.tenant,
            token_file,
            scan_timeout,
        })
    }

    /// For a command that is over before any file could change.
    pub(super) async fn open_once(self, options: Options) -> anyhow::Result<Opened> {
        let mut chosen = self.choose(options)?;
        let (pass, caller) = chosen.identify().await?;
        let (gateway, findings) = chosen.open(vec![caller.seat.clone()], Watcher::idle()).await?;
        Ok(Opened { gateway, pass, caller, findings })
    }
}

impl Chosen {
    /// Who started this process.
    pub(super) async fn identify(&self) -> anyhow::Result<(Arc<Pass>, Arc<Caller>)> {
        let (config, tenant) = (&self.config, self.tenant.clone());
        let pass = match self.token_file.clone().map(TokenSource::File).or_else(token_variable) {
            Some(source) => Pass::Started(source, self.asked.choice(config, tenant)),
            None => Pass::Local(Caller::local(config, self.asked.seat(config, tenant)?)?.into()),
        };
        let caller = pass.caller(config, &self.verifier).await?;
        Ok((pass.into(), caller))
    }

    /// Refuses now whatever would stop one of `seats` from being served.
    pub(super) async fn open(
        &mut self,
        seats: Vec<Seat>,
        watcher: Arc<Watcher>,
    ) -> anyhow::Result<(Arc<Gateway>, Findings)> {
        let config = &self.config;
        let executor = Arc::new(Executor::new(self.kernel.file.clone()));
        let folders =
            seats.iter().filter_map(|seat| config.seat(seat)).flat_map(|(_, role)| &role.folders);
        let pythons: HashSet<_> = folders.map(|folder| &folder.python).collect();
        if let Some(path) = self.loader.options().named_markdown() {
            let named = CommandsFile::at(path);
            let Loaded { tools, diagnostics, .. } = commands::load(&named.into(), path);
            ensure!(
                !tools.is_empty(),
                "{}",
                diagnostics.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
            );
        }
        let findings = reach::examine(config, seats);
        if let Some(refusal) = findings.refusal() {
            bail!(refusal);
        }
        for python in pythons {
            executor.check(python).await?;
        }
        if let Some(audit) = &config.audit {
            Trail::check(&audit.path)
                .with_context(|| format!("cannot write the audit log {}", audit.path.display()))?;
        }
        let catalog = Catalog::new(
            config.clone(),
            executor.clone(),
            watcher,
            self.scan_timeout.unwrap_or(DEFAULT_SCAN_TIMEOUT),
        );
        Ok((Gateway::new(catalog, executor, std::mem::take(&mut self.verifier)).into(), findings))
    }

    /// The arguments beside the role and the config that make the same choice from any folder.
    pub(super) fn arguments(&self, seat: &Seat) -> Vec<String> {
        let options = self.loader.options();
        let named_kernel =
            self.kernel.file.as_ref().filter(|_| self.kernel.origin == Origin::Named);
        let shown = |path: &PathBuf| path.display().to_string();
        let in_seconds = |limit: Duration| limit.as_secs_f64().to_string();
        let python =
            options.python.as_ref().map(|python| which::which(python).unwrap_or(python.clone()));
        let valued = [
            ("--tenant", self.config.has_tenants.then(|| seat.tenant.to_string())),
            ("--token-file", self.token_file.as_ref().map(shown)),
            ("--python", python.as_ref().map(shown)),
            ("--chat-url", options.chat_url.clone()),
            ("--kernel", named_kernel.map(|file| shown(&file.path))),
            ("--timeout", options.timeout.map(in_seconds)),
            ("--scan-timeout", self.scan_timeout.map(in_seconds)),
        ];
        let valued = valued.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
        let recursive = options.recursive.then(|| "--recursive".to_owned());
        valued.flatten().chain(recursive).chain(options.path.iter().map(shown)).collect()
    }
}

/// Even an empty one counts, since ignoring it would lift the token's limits.
fn token_variable() -> Option<TokenSource> {
    let token = std::env::var_os("RAPPMCP_TOKEN")?;
    Some(TokenSource::Variable(token.to_string_lossy().as_ref().into()))
}

fn seconds(flag: Option<Seconds>, name: &str) -> anyhow::Result<Option<Duration>> {
    let seconds = match (flag, variable(name)) {
        (None, Some(text)) => Some(text.parse().map_err(|why| anyhow!("{name}: {why}"))?),
        (flag, _) => flag,
    };
    Ok(seconds.map(|Seconds(duration)| duration))
}
