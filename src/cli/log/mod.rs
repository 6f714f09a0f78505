//! `rappmcp log`

mod rows;
mod summary;

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, ensure};
use clap::Args;

use self::rows::Rows;
use self::summary::Summary;
use super::output::print;
use super::screen::Screen;
use super::selection::ConfigChoice;
use crate::config::{Pattern, Seconds};
use crate::gateway::audit::Event;
use crate::gateway::audit::entry::{Entry, Filter};
use crate::gateway::audit::reading::Reader;
use crate::sys::text::{counted, escape_hidden};
use crate::sys::time;

const FOLLOW_EVERY: Duration = Duration::from_millis(250);
/// What a person sees, unless they say from when.
const USUAL_ROWS: usize = 50;
/// Of the `start` lines that are held until their calls end. Past it, they are shown as they are.
const MAX_HELD_BYTES: usize = 16 << 20;
const PRINTED_AT_ONCE: usize = 256 << 10;

#[derive(Args)]
pub(super) struct Log {
    /// From this long ago, as in 2h, or from a date or time in UTC, as in 2026-01-31
    #[arg(long, value_name = "WHEN", value_parser = since)]
    since: Option<String>,
    /// Only this role; this and the next four take globs
    #[arg(long)]
    role: Option<Pattern>,
    /// Only this subject, and what operators did to them
    #[arg(long)]
    subject: Option<Pattern>,
    /// Only this tool
    #[arg(long)]
    tool: Option<Pattern>,
    /// Only this tenant
    #[arg(long)]
    tenant: Option<Pattern>,
    /// Only this task
    #[arg(long)]
    task_id: Option<Pattern>,
    /// Only calls that were turned away, or that the sandbox stood in the way of
    #[arg(long)]
    refused: bool,
    /// Only the newest N [default: 50 on a terminal with no --since, else all]
    #[arg(long, short = 'n', value_name = "N", conflicts_with = "summary")]
    last: Option<usize>,
    /// Go on as lines are added
    #[arg(long, short, conflicts_with = "summary")]
    follow: bool,
    /// Count the calls of each role and tool instead
    #[arg(long)]
    summary: bool,
    /// Print each call's last line as it is in the trail, or the summary as JSON
    #[arg(long)]
    json: bool,
    /// The trail to read, or "-" for standard input [else the config's]
    #[arg(long, value_name = "FILE")]
    audit: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigChoice,
}

impl Log {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        let path = match self.audit.clone() {
            Some(path) => path,
            None => self.config.clone().load_for_tokens()?.audit.map(|it| it.path).context(
                "there is no audit trail; set `path` under [audit] in the config, or pass --audit FILE",
            )?,
        };
        ensure!(
            path.extension().is_none_or(|it| it != "gz"),
            "{} is compressed; read it as in `zcat FILE | rappmcp log --audit -`",
            path.display()
        );
        let reader = match Reader::open(&path) {
            _ if path == Path::new("-") => Ok(Reader::of(io::stdin())),
            // No gateway has started yet.
            Err(why) if why.kind() == io::ErrorKind::NotFound && self.audit.is_none() => {
                Ok(Reader::awaiting(&path))
            }
            opened => opened,
        };
        let show = |mut reader| {
            let shown =
                if self.summary { self.summarize(&mut reader) } else { self.list(&mut reader) };
            shown.map(|()| reader.damaged_in_all())
        };
        match reader.and_then(show) {
            Err(why) if why.kind() == io::ErrorKind::BrokenPipe => {}
            shown => {
                report_damage(shown.with_context(|| format!("cannot read {}", path.display()))?)
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn wanted(&self) -> impl Fn(&Entry<'_>) -> bool + use<> {
        let [tenant, role, subject, tool, task] =
            [&self.tenant, &self.role, &self.subject, &self.tool, &self.task_id].map(Clone::clone);
        let (filter, only_refused) = (Filter { tenant, role, subject, tool, task }, self.refused);
        move |entry| filter.takes(entry) && (!only_refused || entry.is_refusal())
    }

    fn summarize(&self, reader: &mut Reader) -> io::Result<()> {
        let (is_wanted, mut summary) = (self.wanted(), Summary::default());
        let _ = reader.read(self.since.as_deref().unwrap_or_default(), |entry, _| {
            if entry.is_last_of_call() && is_wanted(entry) {
                summary.count(entry);
            }
            ControlFlow::Continue(())
        })?;
        print(if self.json { summary.as_json() } else { summary.as_table(Screen::of_stdout()) })
    }

    fn list(&self, reader: &mut Reader) -> io::Result<()> {
        let is_glance = io::stdout().is_terminal() && self.since.is_none() && !self.json;
        let last = self.last.or(is_glance.then_some(USUAL_ROWS));
        let mut out = Printer {
            rows: (!self.json).then(|| Rows::new(Screen::of_stdout())),
            newest: last.map(|most| (most, VecDeque::new())),
            to: BufWriter::with_capacity(PRINTED_AT_ONCE, io::stdout().lock()),
            seen: 0,
        };
        let (is_wanted, mut held, mut damaged) = (self.wanted(), Held::default(), 0);
        loop {
            let (mut written, is_rotated) = (Ok(()), reader.is_rotated());
            let _ = reader.read(self.since.as_deref().unwrap_or_default(), |entry, line| {
                held.release(entry.call_id);
                if is_wanted(entry)
                    && !(entry.event == Event::Start && held.hold(entry.call_id, line))
                {
                    written = out.add(entry, line);
                }
                if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
            written?;
            for line in held.take_all() {
                out.add_line(&line)?;
            }
            if out.flush()? && self.last.is_none() && !self.follow {
                eprintln!("These are the newest {USUAL_ROWS}; --since or --last shows more.");
            }
            if !self.follow || reader.is_stream() {
                break;
            }
            report_damage(reader.damaged - std::mem::replace(&mut damaged, reader.damaged));
            if is_rotated {
                reader.reopen()?;
            }
            std::thread::sleep(FOLLOW_EVERY);
        }
        if out.seen == 0 && !self.json {
            eprintln!("Nothing in the audit trail matches.");
        }
        Ok(())
    }
}

/// A call is one row, so its `start` line shows only if no `end` follows.
#[derive(Default)]
struct Held {
    lines: HashMap<String, String>,
    bytes: usize,
}

impl Held {
    fn hold(&mut self, id: &str, line: &str) -> bool {
        let fits = self.bytes + line.len() <= MAX_HELD_BYTES;
        if fits {
            self.bytes += line.len();
            self.lines.insert(id.to_owned(), line.to_owned());
        }
        fits
    }

    fn release(&mut self, id: &str) {
        self.bytes -= self.lines.remove(id).map_or(0, |line| line.len());
    }

    /// A line begins with its time, so this is the order in which they started.
    fn take_all(&mut self) -> Vec<String> {
        let mut lines = Vec::from_iter(std::mem::take(self).lines.into_values());
        lines.sort();
        lines
    }
}

struct Printer<W> {
    /// `None` for JSON.
    rows: Option<Rows>,
    /// Until the end of the trail is first reached: how many to show, and the newest so far.
    newest: Option<(usize, VecDeque<String>)>,
    to: W,
    seen: usize,
}

impl<W: Write> Printer<W> {
    fn add(&mut self, entry: &Entry<'_>, line: &str) -> io::Result<()> {
        self.seen += 1;
        match (&mut self.newest, &mut self.rows) {
            (Some((most, lines)), _) => {
                lines.push_back(line.to_owned());
                lines.drain(..lines.len().saturating_sub(*most));
                Ok(())
            }
            (None, Some(rows)) => rows.add(entry, &mut self.to),
            (None, None) => writeln!(self.to, "{}", escape_hidden(line)),
        }
    }

    fn add_line(&mut self, line: &str) -> io::Result<()> {
        self.add(&serde_json::from_str(line)?, line)
    }

    /// Says whether older ones were left out.
    fn flush(&mut self) -> io::Result<bool> {
        let newest = self.newest.take();
        let has_older = newest.as_ref().is_some_and(|(_, lines)| lines.len() < self.seen);
        newest.iter().flat_map(|(_, lines)| lines).try_for_each(|line| self.add_line(line))?;
        self.rows.iter_mut().try_for_each(|rows| rows.flush(&mut self.to))?;
        self.to.flush().map(|()| has_older)
    }
}

fn report_damage(lines: u64) {
    if lines > 0 {
        eprintln!("Skipped {}.", counted(lines as usize, "damaged line"));
    }
}

/// As the trail writes times.
fn since(text: &str) -> Result<String, &'static str> {
    let ago =
        |Seconds(ago)| SystemTime::now().checked_sub(ago).unwrap_or(UNIX_EPOCH).max(UNIX_EPOCH);
    let completed =
        |rest| humantime::parse_rfc3339_weak(&format!("{}{rest}", text.trim_end_matches('Z'))).ok();
    let time = ["", ":00", " 00:00:00"]
        .into_iter()
        .find_map(completed)
        .or_else(|| text.parse().ok().map(ago));
    time.map(time::written)
        .ok_or("write a duration such as 2h or 7d, or a time in UTC such as \"2026-01-31 09:30\"")
}
