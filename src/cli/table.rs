//! Tables that fit the terminal, in colour only where a person is looking.

use std::io::{self, IsTerminal};

use clap::builder::styling::{AnsiColor, Style};
use terminal_size::terminal_size_of;

use crate::ambient::variable;

pub(super) const HEADING: Style = Style::new().bold();
pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const CAUTION: Style = AnsiColor::Yellow.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default();

const GAP: usize = 2;
/// For a file or a pipe, where the output must not depend on who ran the command.
const DEFAULT_WIDTH: usize = 120;

#[derive(Clone, Copy)]
pub(super) struct Screen {
    width: usize,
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

/// Strangers' text must not move the cursor, nor start a line of a report.
pub(super) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Errs on the wide side: the scripts that take two cells a character start at U+1100.
fn width(text: &str) -> usize {
    let is_wide = |it: char| it >= '\u{1100}' && !('\u{2000}'..='\u{22ff}').contains(&it);
    text.chars().map(|it| 1 + usize::from(is_wide(it))).sum()
}

pub(super) struct Cell(String, Style);

impl Cell {
    pub(super) fn new(text: &str, style: Style) -> Self {
        Self(printable(text), style)
    }

    pub(super) fn plain(text: &str) -> Self {
        Self::new(text, Style::new())
    }

    fn clip(&mut self, room: usize) {
        if width(&self.0) > room {
            self.0 = self.0.chars().take(room).collect();
            while width(&self.0) >= room.max(1) {
                self.0.pop();
            }
            self.0.push('…');
        }
    }
}

/// Rows of equal length, of which the first is the header.
pub(super) struct Table(Vec<Vec<Cell>>);

impl Table {
    pub(super) fn new<'a>(header: impl IntoIterator<Item = &'a str>) -> Self {
        Self(vec![header.into_iter().map(|title| Cell::new(title, HEADING)).collect()])
    }

    pub(super) fn add(&mut self, row: impl IntoIterator<Item = Cell>) {
        self.0.push(row.into_iter().collect());
    }

    /// Fits by cutting the last column short, or leaving it out.
    pub(super) fn clipped(mut self, screen: Screen) -> String {
        let mut columns: Vec<_> = (0..self.0[0].len()).collect();
        let last = columns.len() - 1;
        let taken = (0..last).map(|column| self.width_of(column) + GAP).sum();
        let room = screen.width.saturating_sub(taken);
        if room < width(&self.0[0][last].0) {
            columns.pop();
        }
        self.0.iter_mut().for_each(|row| row[last].clip(room));
        self.render(&columns, screen)
    }

    /// Fits by continuing below, with the first column repeated. Nothing is lost.
    pub(super) fn split(&self, screen: Screen) -> String {
        let (mut blocks, mut taken) = (Vec::<Vec<usize>>::new(), 0);
        for column in 1..self.0[0].len() {
            let needed = GAP + self.width_of(column);
            match blocks.last_mut() {
                Some(block) if taken + needed <= screen.width => block.push(column),
                _ => {
                    blocks.push(vec![0, column]);
                    taken = self.width_of(0);
                }
            }
            taken += needed;
        }
        blocks.iter().map(|block| self.render(block, screen)).collect::<Vec<_>>().join("\n\n")
    }

    fn width_of(&self, column: usize) -> usize {
        self.0.iter().map(|row| width(&row[column].0)).max().unwrap_or(0)
    }

    fn render(&self, columns: &[usize], screen: Screen) -> String {
        let widths: Vec<_> = columns.iter().map(|&column| self.width_of(column)).collect();
        let line = |row: &Vec<Cell>| {
            let mut line = String::new();
            for (&column, full) in columns.iter().zip(&widths) {
                let Cell(text, style) = &row[column];
                line.extend([screen.paint(*style, text), " ".repeat(full - width(text) + GAP)]);
            }
            line.trim_end().to_owned()
        };
        self.0.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}
