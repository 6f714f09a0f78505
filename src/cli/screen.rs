//! The terminal: its width, and colour only where a person is looking.

use std::io::{self, IsTerminal};

use clap::builder::styling::{AnsiColor, Style};
use terminal_size::terminal_size_of;
use unicode_width::UnicodeWidthStr;

use crate::sys::ambient::variable;
use crate::sys::text::printable;

pub(super) const HEADING: Style = Style::new().bold();
pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const CAUTION: Style = AnsiColor::Yellow.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default();

/// For a file or a pipe, where the output must not depend on who ran the command.
const DEFAULT_WIDTH: usize = 120;

#[derive(Clone, Copy)]
pub(super) struct Screen {
    pub(super) width: usize,
    has_colour: bool,
}

impl Screen {
    pub(super) fn of_stdout() -> Self {
        let named = variable("COLUMNS").and_then(|it| it.parse().ok()).filter(|&width| width > 0);
        let measured = || terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
        Self {
            width: named.or_else(measured).unwrap_or(DEFAULT_WIDTH),
            has_colour: takes_escapes(&io::stdout()) && variable("NO_COLOR").is_none(),
        }
    }

    pub(super) fn paint(self, style: Style, text: &str) -> String {
        if self.has_colour { format!("{style}{text}{style:#}") } else { text.to_owned() }
    }

    /// `label` in a margin, and `text` wrapped beside it. A word, such as a path, is never cut.
    pub(super) fn labelled(self, label: &str, margin: usize, text: &str) -> String {
        let mut lines: Vec<String> = Vec::new();
        for word in printable(text).split(' ') {
            match lines.last_mut() {
                Some(line) if margin + width(line) + 1 + width(word) <= self.width => {
                    line.extend([" ", word]);
                }
                _ => lines.push(word.to_owned()),
            }
        }
        format!("{label:margin$}{}", lines.join(&format!("\n{:margin$}", "")))
    }
}

pub(super) fn takes_escapes(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && variable("TERM").is_none_or(|kind| kind != "dumb")
}

pub(super) fn width(text: &str) -> usize {
    // `log` measures millions of cells, nearly all of them ASCII.
    if text.is_ascii() { text.len() } else { text.width() }
}

/// `TENANT/ROLE`, or just the role where there are no tenants.
pub(super) fn role_name(tenant: &str, role: &str) -> String {
    match (tenant, role) {
        ("" | "default", only) | (only, "") => only.to_owned(),
        _ => [tenant, role].join("/"),
    }
}

/// As few digits as tell one duration from another.
pub(super) fn lasting(milliseconds: u64) -> String {
    match milliseconds {
        1..1000 => format!("{milliseconds} ms"),
        1000..10_000 if !milliseconds.is_multiple_of(1000) => {
            format!("{:.1} s", milliseconds as f64 / 1000.0)
        }
        0..120_000 => format!("{} s", milliseconds / 1000),
        120_000..7_200_000 => format!("{} min", milliseconds / 60_000),
        _ => format!("{} h", milliseconds / 3_600_000),
    }
}
