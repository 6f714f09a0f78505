//! `rappmcp generate-mcp`

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::list_commands::{Source, report_skips};
use super::{EXIT_UNUSABLE, piping};
use crate::agentsmd;

#[derive(Args)]
pub(super) struct GenerateMcp {
    #[command(flatten)]
    source: Source,
    /// Write to this file, replacing it, instead of standard output
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// The server's name
    #[arg(short, long, value_name = "NAME", default_value = "agentsmd-bridge")]
    server: String,
}

impl GenerateMcp {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        let found = self.source.extract()?;
        report_skips(&self.source.path, &found.skipped);
        if found.commands.is_empty() {
            eprintln!("no commands found in AGENTS.md");
            return Ok(ExitCode::from(EXIT_UNUSABLE));
        }
        let python = agentsmd::generate_mcp(&found.commands, &self.server);
        piping::write(&python, found.commands.len(), &self.source.path, self.output.as_deref())?;
        Ok(ExitCode::SUCCESS)
    }
}
