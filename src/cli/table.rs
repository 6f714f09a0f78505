//! Tables that fit the terminal.

use clap::builder::styling::Style;

use super::screen::{HEADING, Screen, width};
use crate::sys::text::printable;

const GAP: usize = 2;

pub(super) struct Cell(String, Style);

impl Cell {
    pub(super) fn new(text: &str, style: Style) -> Self {
        Self(printable(text), style)
    }

    pub(super) fn plain(text: &str) -> Self {
        Self::new(text, Style::new())
    }

    pub(super) fn clipped(mut self, room: usize) -> Self {
        self.clip(room);
        self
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

    /// Leaves long lines to the terminal.
    pub(super) fn whole(&self, screen: Screen) -> String {
        self.render(&Vec::from_iter(0..self.0[0].len()), screen)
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
