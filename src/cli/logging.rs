//! Logs go to standard error, and never hold up a call.

use std::io::{self, IsTerminal, Write};

use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::EnvFilter;

use crate::sys::ambient::variable;
use crate::sys::text::escape_hidden;

/// rmcp counts a peer that hangs up as an error.
const QUIET_LIBRARY: &str = "rmcp=off";
/// What a tool prints keeps its line breaks only where a person reads it at once.
const ONE_LINE_EACH: &str = "printed_lines=off";
pub(super) const SERVING: &str = "error,rappmcp=info";
/// A command's own output already says what was skipped or failed.
pub(super) const ONE_SHOT: &str = "error,printed_lines=info,rappmcp::cli=warn,rappmcp::config=warn,rappmcp::identity=warn,rappmcp::sandbox::grant_audit=warn,rappmcp::executor=info,rappmcp::gateway::approvers=info,rappmcp::gateway::run=warn,rappmcp::gateway::traces=warn,rappmcp::backends::python::environments=warn";

/// Past this, lines are dropped: a client may never read the pipe.
const MAX_QUEUED_LINES: usize = 512;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
}

/// Queued lines are written when the guard is dropped.
pub(super) fn start(format: Format, default_filter: &str) -> WorkerGuard {
    let filter = variable("RAPPMCP_LOG").unwrap_or_else(|| default_filter.to_owned());
    let filter = format!("{QUIET_LIBRARY},{ONE_LINE_EACH},{filter}");
    let (writer, guard) = NonBlockingBuilder::default()
        .buffered_lines_limit(MAX_QUEUED_LINES)
        .finish(Escaping(io::stderr()));
    let log = tracing_subscriber::fmt().with_env_filter(EnvFilter::new(filter)).with_writer(writer);
    match format {
        Format::Text => log.with_ansi(io::stderr().is_terminal()).with_target(false).init(),
        Format::Json => log.json().flatten_event(true).init(),
    }
    guard
}

/// Lines quote callers, tools and servers. Each write is one whole line.
struct Escaping(io::Stderr);

impl Write for Escaping {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.write_all(escape_hidden(&String::from_utf8_lossy(line)).as_bytes())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
