//! `rappmcp approvals`

use std::process::ExitCode;

use anyhow::ensure;
use clap::{Args, Subcommand};

use super::operating::{Reach, finish};
use super::screen::{CAUTION, HEADING, Screen, lasting, role_name};
use crate::gateway::operating::MAX_REASON_BYTES;
use crate::gateway::operating::views::ApprovalView;
use crate::sys::text::{escape_hidden, one_plain_line};

const MARGIN: usize = 13;

#[derive(Args)]
pub(super) struct Approvals {
    #[command(subcommand)]
    decision: Option<Decision>,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reach: Reach,
}

#[derive(Subcommand)]
enum Decision {
    /// Let the call run
    Grant { id: String },
    /// Refuse the call
    Deny {
        id: String,
        /// What to tell its caller
        #[arg(long)]
        reason: Option<String>,
    },
}

impl Approvals {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        finish(match self.decision {
            Some(Decision::Grant { id }) => {
                self.reach.decide(&id, true, None).await.map(|id| format!("Approved {id}."))
            }
            Some(Decision::Deny { id, reason }) => {
                let fits = reason.as_ref().is_none_or(|it| it.len() <= MAX_REASON_BYTES);
                ensure!(fits, "--reason can be {MAX_REASON_BYTES} bytes long at most");
                self.reach.decide(&id, false, reason).await.map(|id| format!("Denied {id}."))
            }
            None => self.reach.approvals().await.and_then(|waiting| match self.json {
                true => Ok(escape_hidden(&serde_json::to_string_pretty(&waiting)?).into()),
                false if waiting.is_empty() => {
                    self.reach.say_who_was_asked();
                    Ok("No call waits for approval.".to_owned())
                }
                false => Ok(report(&waiting, Screen::of_stdout())),
            }),
        })
    }
}

fn report(waiting: &[ApprovalView], screen: Screen) -> String {
    let advice = "To decide, add `grant ID` or `deny ID` to this command.".to_owned();
    Vec::from_iter(waiting.iter().map(|it| describe(it, screen)).chain([advice])).join("\n\n")
}

/// Nothing is cut or wrapped, and every line of a caller's text is JSON, set in from the margin.
fn describe(call: &ApprovalView, screen: Screen) -> String {
    let shown = |text: &str| one_plain_line(text).into_owned();
    let delegated =
        Vec::from_iter(call.delegated_by.iter().map(ToString::to_string)).join(", from ");
    let rows = [
        ("subject", Some(call.subject.clone())),
        ("claims", (!call.claims.is_empty()).then(|| serde_json::json!(call.claims).to_string())),
        ("role", Some(role_name(call.tenant.as_str(), call.role.as_str()))),
        ("from", Some(delegated).filter(|it| !it.is_empty())),
        ("task", call.task_id.clone()),
        ("worktree", call.worktree.clone()),
        ("lapses", Some(format!("in {}", lasting(call.seconds_left.saturating_mul(1000))))),
    ];
    let row =
        |label: &str, text: &str| format!("  {label:width$}{}", shown(text), width = MARGIN - 2);
    let mut lines = vec![format!("{}  {}", screen.paint(HEADING, &shown(&call.tool)), call.id)];
    lines.extend(rows.iter().filter_map(|(label, text)| Some(row(label, text.as_ref()?))));
    let arguments = format!("{:#}", call.arguments);
    lines.extend(
        arguments
            .lines()
            .enumerate()
            .map(|(at, line)| row(if at == 0 { "arguments" } else { "" }, line)),
    );
    lines
        .extend(call.cannot_decide.iter().map(|why| screen.paint(CAUTION, &row("not yours", why))));
    lines.join("\n")
}
