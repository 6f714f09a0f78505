//! `rappmcp call`

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::arguments::json_object;
use super::output::{EXIT_NO, print};
use super::selection::{Opened, Selection};
use super::{progress, questions};
use crate::catalog::{Snapshot, Stage};
use crate::config::Options;
use crate::gateway::{Approval, Reply, Request};
use crate::mcp::wire;
use crate::model::{Method, Offer, Traceparent};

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
        let traceparent = Traceparent::inherited();
        let approval = if io::stdin().is_terminal() {
            Approval::CanAsk
        } else {
            Approval::CannotAsk("there is no terminal to ask on. Run this in one.")
        };
        let mut request = Request {
            traceparent,
            approval,
            asker: io::stdin().is_terminal().then(questions::asker),
            ..Request::new(caller, credential, Method::CallTool, self.tool.clone())
        };
        let outcome = loop {
            match gateway.call(request.clone(), arguments.clone()).await {
                Reply::Answer(answer) => break Ok(answer),
                Reply::Ask(question) => request.approval = questions::approval(question),
                _ => break Err(wire::unknown(Offer::Tool, &self.tool).message),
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
