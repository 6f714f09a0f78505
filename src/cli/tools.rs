//! `rappmcp tools`

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::selection::{Opened, Selection};
use super::table::{Cell, Screen, Table};
use super::{print, progress};
use crate::catalog::reach::Findings;
use crate::catalog::{Snapshot, Terms};
use crate::config::Options;
use crate::identity::Caller;
use crate::mcp::wire;
use crate::policy;
use crate::sources::folder;
use crate::workspace::Effect;

#[derive(Args)]
pub(super) struct Tools {
    /// An agent file or a folder of them
    path: Option<PathBuf>,
    /// Print the tools/list result
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

impl Tools {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let Opened { gateway, caller, findings, .. } =
            self.selection.open_once(Options { path: self.path, ..Options::default() }).await?;
        let snapshot = progress::scanned(&gateway.shelf(&caller)).await;
        gateway.shut_down().await;
        let notes = notes(&snapshot, &findings);
        if self.json {
            print(serde_json::to_string_pretty(&wire::tool_list(&caller, &snapshot))?)?;
            notes.iter().for_each(|note| eprintln!("{note}"));
        } else {
            print(
                [table(&caller, &snapshot)]
                    .into_iter()
                    .chain(notes)
                    .collect::<Vec<_>>()
                    .join("\n\n"),
            )?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn table(caller: &Caller, snapshot: &Snapshot) -> String {
    let tools: Vec<_> = policy::view(caller, snapshot).collect();
    let Some(terms) = snapshot.terms.as_ref().filter(|_| !tools.is_empty()) else {
        return "No tools.".to_owned();
    };
    let mut table = Table::new(["TOOL", "TIMEOUT", "HINT", "DESCRIPTION"]);
    for tool in tools {
        let timeout = format!("{:>5} s", terms.role.timeout_for(tool.name()).as_secs_f64());
        let hint = if tool.definition.effect == Some(Effect::ReadOnly) { "read-only" } else { "" };
        let summary = tool.definition.description.trim().lines().next().unwrap_or_default();
        table.add([tool.name(), &timeout, hint, summary].map(Cell::plain));
    }
    table.clipped(Screen::of_stdout())
}

/// The paragraphs that follow the table.
pub(super) fn notes(snapshot: &Snapshot, findings: &Findings) -> Vec<String> {
    let lists: [(_, Vec<String>); 3] = [
        ("Skipped", snapshot.diagnostics.iter().map(ToString::to_string).collect()),
        ("Not enforced on this machine", findings.gaps.iter().cloned().collect()),
        ("Warnings", findings.warnings.iter().cloned().collect()),
    ];
    let lists = lists.into_iter().filter(|(_, lines)| !lines.is_empty());
    let lists = lists.map(|(title, lines)| format!("{title}:\n  {}", lines.join("\n  ")));
    lists.chain(snapshot.terms.iter().flat_map(recursion_hints)).collect()
}

fn recursion_hints(terms: &Terms) -> impl Iterator<Item = String> {
    let has_agents = |path: &PathBuf, recursive| !folder::list(path, recursive).files.is_empty();
    let paths =
        terms.role.folders.iter().filter(|folder| !folder.recursive).map(|folder| &folder.path);
    paths.filter(move |path| !has_agents(path, false) && has_agents(path, true)).map(|path| {
        format!(
            "{} has agents only in subfolders; pass --recursive, or set `recursive = true` for it.",
            path.display()
        )
    })
}
