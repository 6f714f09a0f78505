//! `rappmcp explain`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::Args;

use super::arguments::json_object;
use super::output::{EXIT_NO, print};
use super::screen::{BAD, CAUTION, GOOD, Screen};
use super::selection::{Opened, Selection};
use super::{notes, progress};
use crate::config::Options;
use crate::inspect::access::explanation::{Explanation, Ground};
use crate::sys::text::printable;

const MARGIN: usize = 13;

#[derive(Args)]
pub(super) struct Explain {
    /// A tool's or a prompt's name, or a resource's URI
    tool: String,
    /// Its arguments, as a JSON object [else only whether the role has the tool is judged]
    #[arg(value_name = "JSON")]
    arguments: Option<String>,
    /// An agent file or a folder of them
    #[arg(long)]
    path: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

impl Explain {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let arguments = self.arguments.as_deref().map(json_object).transpose()?;
        let Opened { gateway, caller, findings, .. } =
            self.selection.open_once(Options { path: self.path, ..Options::default() }).await?;
        let snapshot = progress::scanned(&gateway.snapshots(&caller)).await;
        gateway.shut_down().await;
        let resolved = snapshot.resolved.as_ref().context("the config lacks the caller's role")?;
        let explanation = Explanation::of(&caller, resolved, &snapshot, &self.tool, arguments);
        if self.json {
            print(serde_json::to_string_pretty(&explanation)?)?;
        } else {
            print(report(
                &explanation,
                &resolved.config.name_of(&caller.tenant_role),
                Screen::of_stdout(),
            ))?;
        }
        notes::paragraphs(&snapshot, &findings).iter().for_each(|note| eprintln!("\n{note}"));
        Ok(if explanation.allowed { ExitCode::SUCCESS } else { EXIT_NO.into() })
    }
}

fn report(it: &Explanation, who: &str, screen: Screen) -> String {
    let verdict = match (it.allowed, &it.approval) {
        (false, _) => screen.paint(BAD, "denied"),
        (true, Some(_)) => screen.paint(CAUTION, "allowed with approval"),
        (true, None) => screen.paint(GOOD, "allowed"),
    };
    let placed = |Ground { text, line }: &Ground| match it.config.as_ref().zip(*line) {
        Some((config, line)) => format!("{text} ({config}:{line})"),
        None => text.clone(),
    };
    let mut rows = vec![("because", placed(&it.because))];
    rows.extend(it.source.clone().map(|source| ("source", source)));
    rows.extend(it.approval.iter().map(|ground| ("approval", placed(ground))));
    let approvers = Vec::from_iter(it.approvers.iter().map(ToString::to_string)).join(" or ");
    rows.extend(
        (!approvers.is_empty()).then(|| ("approvers", format!("another person, in {approvers}"))),
    );
    rows.extend((!it.operate.is_none()).then(|| ("operate", it.operate.as_str().to_owned())));
    rows.extend(it.rules.iter().map(|rule| ("rule", placed(rule))));
    rows.extend((!it.bound.is_empty()).then(|| ("bound", it.bound.join(", "))));
    if it.allowed && !it.arguments_judged {
        rows.push(("arguments", "not judged; give them as JSON after the name".to_owned()));
    }
    rows.extend(it.limits.iter().flat_map(|limits| limits.rows()));
    let rows =
        rows.iter().map(|(label, text)| screen.labelled(&format!("  {label}"), MARGIN, text));
    let headline = format!("{} as {who}: {verdict}", printable(&it.tool));
    [headline].into_iter().chain(rows).collect::<Vec<_>>().join("\n")
}
