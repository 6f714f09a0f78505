//! `rappmcp call`

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::arguments::json_object;
use super::output::{EXIT_NO, print};
use super::progress;
use super::selection::{Opened, Selection};
use crate::catalog::{Snapshot, Stage};
use crate::config::Options;
use crate::gateway::{Approval, Question, Reply, Request};
use crate::mcp::wire;
use crate::model::{Progress, Traceparent};
use crate::sys::ambient::variable;
use crate::sys::workload::Workload;

#[derive(Args)]
pub(super) struct Call {
    /// The tool's name
    tool: String,
    /// Its arguments, as a JSON object
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
    /// An agent file or a folder of them
    #[arg(long)]
    path: Option<PathBuf>,
    /// Append the call to this audit log
    #[arg(long, value_name = "FILE")]
    audit: Option<PathBuf>,
    /// Print the whole tools/call result
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

impl Call {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let arguments = json_object(&self.arguments)?;
        let Opened { gateway, credential, caller, findings } = self
            .selection
            .open_once(Options { path: self.path, audit: self.audit, ..Options::default() })
            .await?;
        findings.log();
        let is_known = |snapshot: &Snapshot| match snapshot.stage {
            Stage::Scanning => false,
            stage => stage == Stage::Complete || snapshot.tool(&self.tool).is_some(),
        };
        let handle = gateway.snapshots(&caller);
        let snapshot = progress::until(&handle, handle.when(is_known)).await;
        let traceparent = variable("TRACEPARENT").and_then(|text| Traceparent::parse(&text));
        let approval = if io::stdin().is_terminal() {
            Approval::CanAsk
        } else {
            Approval::CannotAsk("there is no terminal to ask on. Run this in one.")
        };
        let mut request = Request {
            caller: caller.clone(),
            credential,
            tool: self.tool.clone(),
            traceparent,
            approval,
            progress: Progress::channel().0,
            workload: Workload::new(caller.tenant_role.tenant.as_str(), 0),
            is_backed_up: None,
        };
        let outcome = loop {
            match gateway.call(request.clone(), arguments.clone()).await {
                Reply::Answer(answer) => break Ok(answer),
                Reply::Unknown(unknown) => break Err(unknown),
                Reply::Ask(question) => request.approval = ask(question),
            }
        };
        gateway.shut_down().await;
        let answer = match outcome {
            Ok(answer) => answer,
            Err(unknown) => {
                eprintln!("{unknown}");
                snapshot
                    .diagnostics
                    .iter()
                    .for_each(|diagnostic| eprintln!("skipped {diagnostic}"));
                return Ok(EXIT_NO.into());
            }
        };
        let result = wire::call_result(answer);
        if self.json {
            print(serde_json::to_string_pretty(&result)?)?;
        } else {
            for block in &result.content {
                match block.as_text() {
                    Some(block) => print(&block.text)?,
                    None => print("[content that is not text; --json shows it]")?,
                }
            }
        }
        Ok(if result.is_error == Some(true) { EXIT_NO.into() } else { ExitCode::SUCCESS })
    }
}

fn ask(Question { id, text, .. }: Question) -> Approval {
    eprint!("{text}\n\nType yes to run it: ");
    let answer = io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    Approval::Answered {
        question: id,
        accepted: matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"),
    }
}
