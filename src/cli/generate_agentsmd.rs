//! `rappmcp generate-agentsmd`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use bytesize::ByteSize;
use clap::Args;

use super::piping;
use crate::agentsmd;

/// As large as a `tools/list` reply on stdio can be.
const MAX_MANIFEST: ByteSize = ByteSize::mib(16);

#[derive(Args)]
pub(super) struct GenerateAgentsmd {
    /// A JSON list of tools, such as `rappmcp tools --json` prints, or - for standard input
    manifest: PathBuf,
    /// Write to this file, replacing it, instead of standard output
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// The section's heading
    #[arg(long, value_name = "TEXT", default_value = "MCP Tools")]
    heading: String,
}

impl GenerateAgentsmd {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        let manifest = piping::read(&self.manifest, MAX_MANIFEST)?;
        let section = agentsmd::generate_agentsmd(&manifest, &self.heading)
            .with_context(|| format!("cannot use the manifest {}", self.manifest.display()))?;
        piping::write(&section.markdown, section.tools, &self.manifest, self.output.as_deref())?;
        Ok(ExitCode::SUCCESS)
    }
}
