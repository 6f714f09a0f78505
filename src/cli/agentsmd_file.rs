//! The flags that name an AGENTS.md and say how to read it.

use std::path::PathBuf;

use clap::Args;

use super::piping;
use crate::agentsmd::{self, Extraction, Options, Skipped};

#[derive(Args)]
pub(super) struct AgentsmdFile {
    /// The Markdown file, or - for standard input
    #[arg(value_name = "AGENTS_MD")]
    pub(super) path: PathBuf,
    /// Keep only commands under headings about building, testing or running
    #[arg(long)]
    strict: bool,
    /// One more program that a command may start with
    #[arg(long = "launcher", value_name = "PROGRAM")]
    launchers: Vec<String>,
    /// Offer this although a rule skips it: a tool name or a command's text
    #[arg(long, value_name = "COMMAND")]
    include: Vec<String>,
    /// Leave this out: a tool name or a command's text
    #[arg(long, value_name = "COMMAND")]
    exclude: Vec<String>,
}

impl AgentsmdFile {
    pub(super) fn extract(&self) -> anyhow::Result<Extraction> {
        let text = piping::read(&self.path, agentsmd::MAX_FILE_SIZE)?;
        let options = Options {
            strict: self.strict,
            launchers: self.launchers.clone(),
            include: self.include.clone(),
            exclude: self.exclude.clone(),
            ..Options::default()
        };
        Ok(agentsmd::extract(&agentsmd::parse(&text), &options))
    }

    pub(super) fn report_skipped(&self, found: &Extraction) {
        let path = self.path.display();
        let line = |Skipped { line, text, reason }: &_| {
            format!("{path}:{line}: skipped, {reason}: {text}\n")
        };
        eprint!("{}", found.skipped.iter().map(line).collect::<String>());
    }
}
