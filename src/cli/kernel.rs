//! `rappmcp kernel`

use std::process::ExitCode;

use clap::{Args, Subcommand};

use super::output::{EXIT_NO, print};
use super::selection::BaseClassChoice;
use crate::backends::python::base_class::{self, FoundIn, Pin};

#[derive(Args)]
pub(super) struct Kernel {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    choice: BaseClassChoice,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Download the pinned file into the cache now
    Fetch,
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

fn describe(kernel: &base_class::BaseClass, pin: &Pin) -> String {
    let pinned =
        format!("Pinned: version {}, commit {}, sha256 {}", pin.version, pin.commit, pin.sha256());
    let Some(file) = &kernel.file else {
        return format!(
            "In use: the built-in base class; `rappmcp kernel fetch` gets the pinned one\n{pinned}"
        );
    };
    let origin = match kernel.origin {
        FoundIn::Installed => "the installed Brainstem's",
        FoundIn::Cache => "from the cache",
        FoundIn::Named | FoundIn::BuiltIn => "as named",
    };
    let verdict = if kernel.is_pinned { "matches" } else { "does not match" };
    format!("In use: {} ({origin}), which {verdict} kernel.json\n{pinned}", file.path.display())
}
