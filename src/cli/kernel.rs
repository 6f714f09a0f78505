//! `rappmcp kernel`

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Subcommand};

use super::{EXIT_NO, print};
use crate::ambient::variable;
use crate::kernel::{self, KernelError, Origin, Pin};

#[derive(Args)]
pub(super) struct Kernel {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    choice: KernelChoice,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Download the pinned file into the cache now
    Fetch,
}

#[derive(Args)]
pub(super) struct KernelChoice {
    /// The basic_agent.py to use [else RAPPMCP_KERNEL, else the pinned one, else the built-in class]
    #[arg(long, value_name = "FILE")]
    kernel: Option<PathBuf>,
}

impl KernelChoice {
    pub(super) fn find(self) -> Result<kernel::Kernel, KernelError> {
        let named = self.kernel.or_else(|| variable("RAPPMCP_KERNEL").map(Into::into));
        let kernel = kernel::Kernel::find(&Pin::embedded(), named.as_deref())?;
        kernel.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(kernel)
    }
}

impl Kernel {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let pin = Pin::embedded();
        if let Some(Action::Fetch) = self.action {
            match pin.fetch().await {
                Ok(path) => print(format!("Fetched kernel {} to {}", pin.version, path.display()))?,
                Err(error) => {
                    eprintln!("rappmcp: {error}");
                    return Ok(EXIT_NO.into());
                }
            }
            return Ok(ExitCode::SUCCESS);
        }
        let kernel = self.choice.find()?;
        if self.json {
            let report = serde_json::json!({
                "origin": kernel.origin,
                "path": kernel.file.as_ref().map(|file| &file.path),
                "sha256": kernel.file.as_ref().map(|file| &file.sha256),
                "matches_pin": kernel.is_pinned,
                "pin": { "version": pin.version, "commit": pin.commit, "sha256": pin.sha256() },
            });
            print(format!("{report:#}"))?;
        } else {
            print(describe(&kernel, &pin))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn describe(kernel: &kernel::Kernel, pin: &Pin) -> String {
    let pinned =
        format!("Pinned: version {}, commit {}, sha256 {}", pin.version, pin.commit, pin.sha256());
    let Some(file) = &kernel.file else {
        return format!(
            "In use: the built-in base class; `rappmcp kernel fetch` gets the pinned one\n{pinned}"
        );
    };
    let origin = match kernel.origin {
        Origin::Installed => "the installed Brainstem's",
        Origin::Cache => "from the cache",
        Origin::Named | Origin::BuiltIn => "as named",
    };
    let verdict = if kernel.is_pinned { "matches" } else { "does not match" };
    format!("In use: {} ({origin}), which {verdict} kernel.json\n{pinned}", file.path.display())
}
