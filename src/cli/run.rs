//! `rappmcp run`

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::Args;

use super::selection::Selection;
use crate::config::Options;
use crate::executor::os::{Standby, exit_like};
use crate::gateway::{Command, NotRun, Request};
use crate::inspect::refusals;
use crate::model::{Method, Traceparent};
use crate::sandbox::ResolvedRole;
use crate::sys::text::printable;

/// What the audit trail has in place of a tool.
const NAME: &str = "run";

// As shells and `timeout` have them.
const EXIT_TIMED_OUT: u8 = 124;
const EXIT_NOT_STARTED: u8 = 126;
const EXIT_NOT_FOUND: u8 = 127;
const EXIT_KILLED: u8 = 137;

#[derive(Args)]
#[command(mut_arg("timeout", |it| it.help("Kill the command after this long [else no deadline]")))]
pub(super) struct Run {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    words: Vec<OsString>,
    /// End by saying what was refused, and the config lines that would allow it
    #[arg(long)]
    explain: bool,
    /// Append the run to this audit log
    #[arg(long, value_name = "FILE")]
    audit: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
}

/// Ends this process as the command ended, which must wait until the log is written.
pub(super) type Exit = Box<dyn FnOnce() -> ExitCode>;

impl Run {
    pub(super) async fn run(mut self) -> anyhow::Result<Exit> {
        let standby = Standby::start();
        let timeout = self.selection.timeout.map(|limit| limit.0);
        let options = Options { audit: self.audit, wants_role: true, ..Options::default() };
        let mut chosen = self.selection.choose(options)?;
        let (credential, caller) = chosen.identify().await?;
        let (gateway, findings) = chosen.open_for_command(&caller.tenant_role)?;
        findings.log();
        let resolved = ResolvedRole::of(&chosen.config, &caller.tenant_role)
            .filter(|resolved| resolved.role.isolated().is_some())
            .context("a command needs a role to run in; name one with --role")?;
        let request = Request {
            traceparent: Traceparent::inherited(),
            ..Request::new(caller, credential, Method::CallTool, NAME.to_owned())
        };
        let program = self.words.remove(0);
        let name = printable(&program.to_string_lossy());
        let command =
            Command { standby, program, arguments: self.words, timeout, observes: self.explain };
        let ran = gateway.run(&request, &resolved, command).await;
        gateway.shut_down().await;

        let exit: Exit = match &ran.outcome {
            &Ok(status) => Box::new(move || exit_like(status)),
            Err(not_run) => {
                let (code, what) = match not_run {
                    NotRun::NotFound(what) => (EXIT_NOT_FOUND, what),
                    NotRun::NotStarted(what) => (EXIT_NOT_STARTED, what),
                    NotRun::TimedOut(what) => (EXIT_TIMED_OUT, what),
                    NotRun::Killed(what) => (EXIT_KILLED, what),
                };
                say(&format!("rappmcp: {name} {what}"));
                Box::new(move || code.into())
            }
        };
        let never_ran = matches!(ran.outcome, Err(NotRun::NotFound(_) | NotRun::NotStarted(_)));
        let note = match self.explain {
            true if never_ran && ran.observed.refusals.is_empty() => None,
            true => Some(refusals::explain(&ran, &resolved, &request.caller)),
            false => ran.traffic.note(ran.has_failed()).map(|note| format!("rappmcp: {note}")),
        };
        note.inspect(|note| say(&resolved.secrets().and(&ran.hidden.secrets).mask(note)));
        Ok(exit)
    }
}

/// The terminal may be gone.
fn say(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}
