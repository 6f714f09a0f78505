//! The trail as a table that is written as it is read.

use std::borrow::Cow;
use std::io::{self, Write};

use clap::builder::styling::Style;

use crate::cli::screen::{BAD, CAUTION, GOOD, HEADING, Screen, lasting, role_name, width};
use crate::gateway::audit::entry::Entry;
use crate::gateway::audit::{Event, Setting};
use crate::sys::text::one_plain_line;

const HEADER: [&str; 7] = ["TIME (UTC)", "ROLE", "SUBJECT", "TOOL", "OUTCOME", "TOOK", "WHY"];
const OUTCOME: usize = 4;
/// These are gathered first, and settle how wide the columns are.
const SAMPLE_ROWS: usize = 1000;
/// A longer cell pushes the rest of its own row along.
const WIDEST: usize = 36;
const GAP: usize = 2;

type Row<'a> = ([Cow<'a, str>; HEADER.len()], Style);

pub(super) struct Rows {
    screen: Screen,
    sample: Vec<Row<'static>>,
    widths: Option<[usize; HEADER.len()]>,
}

impl Rows {
    pub(super) fn new(screen: Screen) -> Self {
        Self { screen, sample: Vec::new(), widths: None }
    }

    pub(super) fn add(&mut self, entry: &Entry<'_>, to: &mut impl Write) -> io::Result<()> {
        let (cells, style) = row(entry);
        if self.widths.is_some() {
            return self.write(&(cells, style), to);
        }
        self.sample.push((cells.map(|cell| cell.into_owned().into()), style));
        if self.sample.len() < SAMPLE_ROWS { Ok(()) } else { self.flush(to) }
    }

    pub(super) fn flush(&mut self, to: &mut impl Write) -> io::Result<()> {
        let sample = std::mem::take(&mut self.sample);
        if sample.is_empty() {
            return Ok(());
        }
        let widths = std::array::from_fn(|at| {
            let widths =
                sample.iter().map(|(cells, _)| width(&cells[at])).filter(|&it| it <= WIDEST);
            widths.fold(HEADER[at].len(), usize::max)
        });
        self.widths = Some(widths);
        let header =
            HEADER.iter().zip(widths).map(|(title, room)| format!("{title:0$}", room + GAP));
        writeln!(to, "{}", self.screen.paint(HEADING, String::from_iter(header).trim_end()))?;
        sample.iter().try_for_each(|row| self.write(row, to))
    }

    fn write(&self, (cells, style): &Row<'_>, to: &mut impl Write) -> io::Result<()> {
        let mut padding = 0;
        for (at, (cell, room)) in cells.iter().zip(self.widths.unwrap_or_default()).enumerate() {
            if !cell.is_empty() {
                let painted = (at == OUTCOME).then(|| self.screen.paint(*style, cell));
                to.write_all(
                    &[b' '; HEADER.len() * (WIDEST + GAP)][..std::mem::take(&mut padding)],
                )?;
                to.write_all(painted.as_deref().unwrap_or(cell).as_bytes())?;
            }
            padding += room.saturating_sub(width(cell)) + GAP;
        }
        to.write_all(b"\n")
    }
}

fn row<'a>(entry: &'a Entry<'_>) -> Row<'a> {
    let outcome = match (entry.event, entry.outcome) {
        (Event::Start, _) | (_, None) => "started",
        (_, Some("ok" | "error")) if entry.is_refusal() => "blocked",
        (_, Some(outcome)) => outcome,
    };
    let style = match outcome {
        _ if entry.is_refusal() => BAD,
        "ok" => GOOD,
        _ => CAUTION,
    };
    let what = match entry.method {
        Some(method) => format!("{method} {}", entry.tool).trim_end().to_owned().into(),
        None => Cow::Borrowed(&*entry.tool),
    };
    let time = match (entry.time.get(..10), entry.time.get(11..19)) {
        (Some(day), Some(clock)) => [day, clock].join(" "),
        _ => entry.time.to_owned(),
    };
    let took = entry.duration_ms.map(|it| lasting(it.max(1))).unwrap_or_default();
    let cells = [
        time.into(),
        role_name(entry.tenant, entry.role).into(),
        (*entry.subject).into(),
        what,
        outcome.into(),
        took.into(),
        why(entry).into(),
    ];
    (cells.map(one_plain_line), style)
}

fn why(entry: &Entry<'_>) -> String {
    let blocked = entry.blocked.as_ref().filter(|it| !it.is_empty() && entry.reason.is_none());
    let setting = entry.setting.as_ref().map(|Setting { key, line }| match line {
        Some(line) => format!("[`{key}`, line {line}]"),
        None => format!("[`{key}`]"),
    });
    let parts = [
        entry.target.as_ref().map(|it| format!("of {}", it.subject)),
        entry.approved_by.as_ref().map(|it| format!("approved by {it}")),
        entry.reason.clone(),
        blocked.map(|hosts| format!("refused {}", hosts.join(", "))),
    ];
    let said = Vec::from_iter(parts.into_iter().flatten()).join("; ");
    setting.into_iter().fold(said, |said, setting| format!("{said} {setting}"))
}
