//! `rappmcp list-commands`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use bytesize::ByteSize;
use clap::Args;

use super::{EXIT_UNUSABLE, piping, print};
use crate::agentsmd::{self, Extraction, Options, Skipped};

#[derive(Args)]
pub(super) struct ListCommands {
    #[command(flatten)]
    source: Source,
    /// Print the commands and the skips as JSON
    #[arg(long)]
    json: bool,
}

impl ListCommands {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        let found = self.source.extract()?;
        if self.json {
            print(serde_json::to_string_pretty(&found)?)?;
        } else {
            for command in &found.commands {
                print(format_args!("{}\t{}", command.name, command.text))?;
            }
            report_skips(&self.source.path, &found.skipped);
        }
        if found.commands.is_empty() {
            eprintln!("no commands found");
            return Ok(ExitCode::from(EXIT_UNUSABLE));
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// An AGENTS.md, and how to read it.
#[derive(Args)]
pub(super) struct Source {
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

impl Source {
    pub(super) fn extract(&self) -> anyhow::Result<Extraction> {
        let text = piping::read(&self.path, ByteSize::b(agentsmd::MAX_BYTES as u64))?;
        let options = Options {
            strict: self.strict,
            launchers: self.launchers.clone(),
            include: self.include.clone(),
            exclude: self.exclude.clone(),
        };
        Ok(agentsmd::extract(&agentsmd::parse(&text), &options))
    }
}

pub(super) fn report_skips(path: &Path, skipped: &[Skipped]) {
    let path = path.display();
    let line =
        |Skipped { line, text, reason }: &_| format!("{path}:{line}: skipped, {reason}: {text}\n");
    eprint!("{}", skipped.iter().map(line).collect::<String>());
}
