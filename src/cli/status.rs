//! `rappmcp status`

use std::process::ExitCode;

use clap::Args;

use super::operating::{Reach, finish};
use super::screen::{BAD, CAUTION, GOOD, Screen, lasting, role_name};
use super::table::{Cell, Table};
use crate::backends::upstream::Condition;
use crate::gateway::operating::views::Overview;
use crate::sys::text::{escape_hidden, one_plain_line};

#[derive(Args)]
pub(super) struct Status {
    /// Print the calls, approvals, sessions and servers as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reach: Reach,
}

impl Status {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let overview = self.reach.overview().await;
        if overview.as_ref().is_ok_and(|it| it.calls.is_empty()) && !self.json {
            self.reach.say_who_was_asked();
        }
        finish(overview.and_then(|overview| match self.json {
            true => Ok(escape_hidden(&serde_json::to_string_pretty(&overview)?).into()),
            false => Ok(report(&overview, Screen::of_stdout())),
        }))
    }
}

fn report(Overview { calls, approvals, sessions, servers }: &Overview, screen: Screen) -> String {
    let mut table = Table::new(["ID", "STATE", "FOR", "ROLE", "TOOL", "SUBJECT"]);
    for call in calls {
        table.add([
            Cell::plain(&call.id.to_string()),
            Cell::new(
                &call.state.replace('_', " "),
                if call.state == "running" { GOOD } else { CAUTION },
            ),
            Cell::plain(&lasting(call.seconds.saturating_mul(1000))),
            Cell::plain(&role_name(call.tenant.as_str(), call.role.as_str())),
            Cell::plain(&one_plain_line(&call.tool)),
            Cell::plain(&one_plain_line(&call.subject)),
        ]);
    }
    let mut paragraphs =
        vec![if calls.is_empty() { "No call waits or runs.".into() } else { table.whole(screen) }];
    if !approvals.is_empty() {
        paragraphs.push(format!(
            "Waiting for approval: {}. `rappmcp approvals` shows the arguments.",
            approvals.len()
        ));
    }
    let mut table = Table::new(["SERVER", "ROLE", "STATE", "FAILURES", "ERROR"]);
    for server in servers {
        let (state, style) = match server.health.state {
            Condition::Up => ("up", GOOD),
            Condition::Idle => ("idle", Default::default()),
            Condition::Starting => ("starting", CAUTION),
            Condition::SignedOut => ("signed out", CAUTION),
            Condition::Down => ("down", BAD),
        };
        table.add([
            Cell::plain(server.name.as_str()),
            Cell::plain(&role_name(server.tenant.as_str(), server.role.as_str())),
            Cell::new(state, style),
            Cell::plain(&server.health.failures.to_string()),
            Cell::plain(server.health.error.as_deref().unwrap_or_default()),
        ]);
    }
    paragraphs.extend((!servers.is_empty()).then(|| table.clipped(screen)));
    paragraphs
        .extend((!sessions.is_empty()).then(|| format!("Open sessions: {}.", sessions.len())));
    paragraphs.join("\n\n")
}
