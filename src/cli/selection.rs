//! The flags that choose a config and a role, and the gateway that they lead to.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;

use super::kernel::KernelChoice;
use crate::ambient::variable;
use crate::catalog::reach::{self, Findings};
use crate::catalog::{Catalog, Terms};
use crate::config::{Loader, Options, Seconds};
use crate::executor::Executor;
use crate::gateway::Gateway;
use crate::identity::{Asked, Caller};
use crate::kernel::{Kernel, Origin};
use crate::watcher::Watcher;

const DEFAULT_SCAN_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Args)]
#[command(next_help_heading = "Choosing tools")]
pub(super) struct Selection {
    /// The role to act as [else SA_ROLE, else the config's default_role]
    #[arg(long)]
    role: Option<String>,
    /// The config file [else RAPPMCP_CONFIG, else a trusted rappmcp.toml here, else the user's]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Use no config file
    #[arg(long, conflicts_with = "config")]
    no_config: bool,
    /// The interpreter for agents [else RAPPMCP_PYTHON, else the config's, else python3]
    #[arg(long, value_name = "PROGRAM")]
    python: Option<PathBuf>,
    #[command(flatten)]
    kernel: KernelChoice,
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

/// A config and a role that could be served, with nothing started yet.
pub(super) struct Chosen {
    pub(super) terms: Terms,
    pub(super) caller: Caller,
    pub(super) loader: Loader,
    pub(super) kernel: Kernel,
    pub(super) findings: Findings,
    scan_timeout: Option<Duration>,
}

pub(super) struct Opened {
    pub(super) gateway: Arc<Gateway>,
    pub(super) chosen: Chosen,
}

impl Selection {
    /// With `needs_role`, a PATH alone means the default role, not drop-in mode.
    pub(super) fn choose(self, path: Option<PathBuf>, needs_role: bool) -> anyhow::Result<Chosen> {
        let asked = Asked::new(self.role);
        let scan_timeout = seconds(self.scan_timeout, "RAPPMCP_SCAN_TIMEOUT")?;
        let kernel = self.kernel.find()?;
        let loader = Loader::new(Options {
            config: self.config,
            no_config: self.no_config,
            wants_role: needs_role || !matches!(asked, Asked::Nothing),
            path,
            recursive: self.recursive,
            python: self.python.or_else(|| variable("RAPPMCP_PYTHON").map(Into::into)),
            timeout: seconds(self.timeout, "RAPPMCP_TIMEOUT")?,
            kernel_is_pinned: kernel.is_pinned,
        })?;
        let config = Arc::new(loader.load()?);
        let caller = Caller::local(&config, &asked)?;
        let terms = Terms::of(&config, &caller.seat).context("the config lacks the chosen role")?;
        let mut findings = reach::examine(&terms);
        ensure!(findings.refusals.is_empty(), "{}", findings.refusals.join("\n"));
        findings.warnings.extend_from_slice(&config.warnings);
        Ok(Chosen { terms, caller, loader, kernel, findings, scan_timeout })
    }

    pub(super) async fn open(
        self,
        path: Option<PathBuf>,
        watcher: Arc<Watcher>,
    ) -> anyhow::Result<Opened> {
        let chosen = self.choose(path, false)?;
        let executor = Arc::new(Executor::new(chosen.kernel.file.clone()));
        for folder in &chosen.terms.role.folders {
            executor.check(&folder.python).await?;
        }
        let scan_timeout = chosen.scan_timeout.unwrap_or(DEFAULT_SCAN_TIMEOUT);
        let catalog =
            Catalog::new(chosen.terms.config.clone(), executor.clone(), watcher, scan_timeout);
        Ok(Opened { gateway: Arc::new(Gateway::new(catalog, executor)), chosen })
    }

    /// For a command that is over before any file could change.
    pub(super) async fn open_once(self, path: Option<PathBuf>) -> anyhow::Result<Opened> {
        self.open(path, Watcher::new(Some(Duration::from_secs(3600)))).await
    }
}

impl Chosen {
    /// The arguments beside the role and the config that make the same choice from any folder.
    pub(super) fn arguments(&self) -> Vec<String> {
        let options = self.loader.options();
        let named_kernel =
            self.kernel.file.as_ref().filter(|_| self.kernel.origin == Origin::Named);
        let shown = |path: &PathBuf| path.display().to_string();
        let in_seconds = |limit: Duration| limit.as_secs_f64().to_string();
        let valued = [
            (
                "--python",
                options
                    .python
                    .as_ref()
                    .map(|python| shown(&which::which(python).unwrap_or(python.clone()))),
            ),
            ("--kernel", named_kernel.map(|file| shown(&file.path))),
            ("--timeout", options.timeout.map(in_seconds)),
            ("--scan-timeout", self.scan_timeout.map(in_seconds)),
        ];
        let valued = valued.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
        let recursive = options.recursive.then(|| "--recursive".to_owned());
        valued.flatten().chain(recursive).chain(options.path.iter().map(shown)).collect()
    }
}

fn seconds(flag: Option<Seconds>, name: &str) -> anyhow::Result<Option<Duration>> {
    let seconds = match (flag, variable(name)) {
        (None, Some(text)) => Some(text.parse().map_err(|why| anyhow::anyhow!("{name}: {why}"))?),
        (flag, _) => flag,
    };
    Ok(seconds.map(|Seconds(duration)| duration))
}
