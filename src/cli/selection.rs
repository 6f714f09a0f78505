//! The flags that choose a config, a kernel and a caller.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use clap::Args;

use super::chosen::{Chosen, token_variable};
use crate::backends::python::base_class::{BaseClass, BaseClassError, Pin};
use crate::config::{Config, Loader, Options, Seconds, WebUrl};
use crate::gateway::Gateway;
use crate::identity::{Asked, Caller, Credential, Verifier};
use crate::sandbox::grant_audit::Findings;
use crate::sys::ambient::{self, variable};
use crate::sys::watcher::Watcher;

#[derive(Args, Clone)]
pub(super) struct ConfigChoice {
    /// The config file [else RAPPMCP_CONFIG, else the project's trusted rappmcp.toml, else the user's]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Use no config file
    #[arg(long, conflicts_with = "config")]
    no_config: bool,
}

impl ConfigChoice {
    /// For commands that run no agent, and so care for neither kernel nor worktree.
    pub(super) fn load_for_tokens(self) -> anyhow::Result<Config> {
        let options = Options { base_class_is_pinned: true, remote: true, ..Options::default() };
        Ok(Loader::new(Options { config: self.config, no_config: self.no_config, ..options })?
            .load()?)
    }
}

#[derive(Args)]
pub(super) struct BaseClassChoice {
    /// The basic_agent.py to use [else RAPPMCP_KERNEL, else the pinned one, else the built-in class]
    #[arg(long = "kernel", value_name = "FILE")]
    base_class: Option<PathBuf>,
}

impl BaseClassChoice {
    pub(super) fn find(self) -> Result<BaseClass, BaseClassError> {
        let named = self.base_class.or_else(|| variable("RAPPMCP_KERNEL").map(Into::into));
        let base_class = BaseClass::find(&Pin::embedded(), named.as_deref())?;
        base_class.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(base_class)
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
    base_class: BaseClassChoice,
    /// Offer brainstem_chat, which asks the Brainstem here [with no role, else RAPPMCP_BRAINSTEM_URL]
    #[arg(long, value_name = "URL")]
    chat_url: Option<WebUrl>,
    /// Look for agents in PATH's subfolders too
    #[arg(long)]
    recursive: bool,
    /// A call's deadline with no role, or a cap on a role's [else RAPPMCP_TIMEOUT, else 120]
    #[arg(long, value_name = "SECS")]
    pub(super) timeout: Option<Seconds>,
    /// How long one file may take to load [else RAPPMCP_SCAN_TIMEOUT, else 10]
    #[arg(long, value_name = "SECS")]
    scan_timeout: Option<Seconds>,
}

/// A gateway for the one caller that started this process.
pub(super) struct Opened {
    pub(super) gateway: Arc<Gateway>,
    pub(super) credential: Arc<Credential>,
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
        let base_class = self.base_class.find()?;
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
            base_class_is_pinned: base_class.is_pinned,
            ..options
        })?;
        let (config, verifier) = (Arc::new(loader.load()?), Verifier::default());
        Ok(Chosen {
            config,
            loader,
            base_class,
            verifier,
            asked,
            tenant: self.tenant,
            token_file,
            scan_timeout,
            scan_store: None,
        })
    }

    /// For a command that is over before any file could change.
    pub(super) async fn open_once(self, options: Options) -> anyhow::Result<Opened> {
        let mut chosen = self.choose(options)?;
        let (credential, caller) = chosen.identify().await?;
        let (gateway, findings) =
            chosen.open(vec![caller.tenant_role.clone()], Watcher::idle()).await?;
        Ok(Opened { gateway, credential, caller, findings })
    }
}

fn seconds(flag: Option<Seconds>, name: &str) -> anyhow::Result<Option<Duration>> {
    let seconds = match (flag, variable(name)) {
        (None, Some(text)) => Some(text.parse().map_err(|why| anyhow!("{name}: {why}"))?),
        (flag, _) => flag,
    };
    Ok(seconds.map(|Seconds(duration)| duration))
}
