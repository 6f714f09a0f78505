//! `rappmcp tools`

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::output::print;
use super::screen::Screen;
use super::selection::{Opened, Selection};
use super::table::{Cell, Table};
use super::{notes, progress};
use crate::catalog::Snapshot;
use crate::config::Options;
use crate::identity::Caller;
use crate::mcp::wire;
use crate::model::Effect;
use crate::policy;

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
        let snapshot = progress::scanned(&gateway.snapshots(&caller)).await;
        gateway.shut_down().await;
        let notes = notes::paragraphs(&snapshot, &findings);
        if self.json {
            print(serde_json::to_string_pretty(&wire::tool_list(&caller, &snapshot, false))?)?;
            notes.iter().for_each(|note| eprintln!("{note}"));
        } else {
            print(
                [table(&caller, &snapshot)]
                    .into_iter()
                    .chain(library(&caller, &snapshot))
                    .chain(notes)
                    .collect::<Vec<_>>()
                    .join("\n\n"),
            )?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn library(caller: &Caller, snapshot: &Snapshot) -> impl Iterator<Item = String> {
    let prompts =
        policy::prompts(caller, snapshot).map(|it| [it.name(), &it.definition.description]);
    let resources = policy::resources(caller, snapshot).map(|it| [&*it.uri, &it.name]);
    let templates = policy::templates(caller, snapshot).map(|it| [&*it.uri_template, &it.name]);
    let lists = [
        (["PROMPT", "DESCRIPTION"], Vec::from_iter(prompts)),
        (["RESOURCE", "NAME"], resources.chain(templates).collect()),
    ];
    lists.into_iter().filter(|(_, rows)| !rows.is_empty()).map(|(headings, rows)| {
        let mut table = Table::new(headings);
        for row in rows {
            table.add(row.map(|text| Cell::plain(text.trim().lines().next().unwrap_or_default())));
        }
        table.clipped(Screen::of_stdout())
    })
}

fn table(caller: &Caller, snapshot: &Snapshot) -> String {
    let tools: Vec<_> = policy::view(caller, snapshot).collect();
    let Some(resolved) = snapshot.resolved.as_ref().filter(|_| !tools.is_empty()) else {
        return "No tools.".to_owned();
    };
    let mut table = Table::new(["TOOL", "TIMEOUT", "HINT", "DESCRIPTION"]);
    for tool in tools {
        let timeout = format!("{:>5} s", resolved.role.timeout_for(tool.name()).as_secs_f64());
        let hint = if tool.definition.effect == Some(Effect::ReadOnly) { "read-only" } else { "" };
        let summary = tool.definition.description.trim().lines().next().unwrap_or_default();
        table.add([tool.name(), &timeout, hint, summary].map(Cell::plain));
    }
    table.clipped(Screen::of_stdout())
}
