//! `rappmcp list-commands`

use std::process::ExitCode;

use clap::Args;
use serde_json::{Value, json};

use super::agentsmd_file::AgentsmdFile;
use super::output::{EXIT_UNUSABLE, print};
use crate::agentsmd::{Command, Extraction, Skipped, Step};

#[derive(Args)]
pub(super) struct ListCommands {
    #[command(flatten)]
    file: AgentsmdFile,
    /// Print the commands and the skips as JSON
    #[arg(long)]
    json: bool,
}

impl ListCommands {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        let found = self.file.extract()?;
        if self.json {
            print(format!("{:#}", to_json(&found)))?;
        } else {
            for command in &found.commands {
                print(format_args!("{}\t{}", command.name, command.text))?;
            }
            self.file.report_skipped(&found);
        }
        if found.commands.is_empty() {
            eprintln!("no commands found");
            return Ok(ExitCode::from(EXIT_UNUSABLE));
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn to_json(found: &Extraction) -> Value {
    let command = |Command { name, description, text, line, steps, .. }: &Command| {
        let steps: Value = steps.iter().map(Step::to_json).collect();
        json!({ "name": name, "description": description, "text": text, "line": line, "steps": steps })
    };
    let skipped = |Skipped { line, text, reason }: &Skipped| json!({ "line": line, "text": text, "reason": reason.to_string() });
    json!({
        "commands": found.commands.iter().map(command).collect::<Value>(),
        "skipped": found.skipped.iter().map(skipped).collect::<Value>(),
    })
}
