//! `rappmcp generate-mcp`

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::agentsmd_file::AgentsmdFile;
use super::output::EXIT_UNUSABLE;
use super::piping;
use crate::agentsmd;

#[derive(Args)]
pub(super) struct GenerateMcp {
    #[command(flatten)]
    file: AgentsmdFile,
    /// Write to this file, replacing it, instead of standard output
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// The server's name
    #[arg(short, long, value_name = "NAME", default_value = "agentsmd-bridge")]
    server: String,
}

impl GenerateMcp {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        let found = self.file.extract()?;
        self.file.report_skipped(&found);
        if found.commands.is_empty() {
            eprintln!("no commands found in AGENTS.md");
            return Ok(ExitCode::from(EXIT_UNUSABLE));
        }
        let python = agentsmd::generate_mcp(&found.commands, &self.server);
        piping::write(&python, found.commands.len(), &self.file.path, self.output.as_deref())?;
        Ok(ExitCode::SUCCESS)
    }
}
