//! The flags that choose a config and a role, and the gateway that they lead to.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;

use super::kernel::KernelChoice;
use crate::ambient::variable;
use crate::catalog::Catalog;
use crate::config::{Loader, Options, Seconds};
use crate::executor::Executor;
use crate::gateway::Gateway;
use crate::identity::{Asked, Caller};
use crate::kernel::Origin;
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

pub(super) struct Opened {
    pub(super) gateway: Arc<Gateway>,
    pub(super) caller: Caller,
    pub(super) loader: Loader,
    pub(super) kernel: Origin,
}

impl Selection {
    pub(super) async fn open(
        self,
        path: Option<PathBuf>,
        watcher: Arc<Watcher>,
    ) -> anyhow::Result<Opened> {
        let asked = Asked::new(self.role);
        let scan_timeout = seconds(self.scan_timeout, "RAPPMCP_SCAN_TIMEOUT")?;
        let kernel = self.kernel.find()?;
        let loader = Loader::new(Options {
            config: self.config,
            no_config: self.no_config,
            wants_role: !matches!(asked, Asked::Nothing),
            path,
            recursive: self.recursive,
            python: self.python.or_else(|| variable("RAPPMCP_PYTHON").map(Into::into)),
            timeout: seconds(self.timeout, "RAPPMCP_TIMEOUT")?,
            kernel_is_pinned: kernel.is_pinned,
        })?;
        let config = loader.load()?;
        let caller = Caller::local(&config, &asked)?;
        let executor = Arc::new(Executor::new(kernel.file));
        for folder in config.seat(&caller.seat).iter().flat_map(|(_, role)| &role.folders) {
            executor.check(&folder.python).await?;
        }
        config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let scan_timeout = scan_timeout.unwrap_or(DEFAULT_SCAN_TIMEOUT);
        let catalog = Catalog::new(config, executor.clone(), watcher, scan_timeout);
        Ok(Opened {
            gateway: Arc::new(Gateway::new(catalog, executor)),
            caller,
            loader,
            kernel: kernel.origin,
        })
    }

    /// For a command that is over before any file could change.
    pub(super) async fn open_once(self, path: Option<PathBuf>) -> anyhow::Result<Opened> {
        self.open(path, Watcher::new(Some(Duration::from_secs(3600)))).await
    }
}

fn seconds(flag: Option<Seconds>, name: &str) -> anyhow::Result<Option<Duration>> {
    let seconds = match (flag, variable(name)) {
        (None, Some(text)) => Some(text.parse().map_err(|why| anyhow::anyhow!("{name}: {why}"))?),
        (flag, _) => flag,
    };
    Ok(seconds.map(|Seconds(duration)| duration))
}
