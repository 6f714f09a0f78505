//! A tool's text, kept within the role's `max_output`.

use super::call::Context;
use crate::executor::native::Excerpt;

/// Held back for the note that says what was left out.
const NOTE_BYTES: usize = 160;

pub(super) struct Answer {
    excerpt: Excerpt,
    limit: usize,
    margin: usize,
    /// In its margins.
    hidden_bytes: usize,
    is_cut: bool,
}

impl Answer {
    pub(super) fn new(context: &Context) -> Self {
        let limit = context.max_output.saturating_sub(NOTE_BYTES).max(context.max_output / 2);
        let margin = context.margin;
        Self { excerpt: Excerpt::default(), limit, margin, hidden_bytes: 0, is_cut: false }
    }

    pub(super) fn of(bytes: &[u8], context: &Context) -> Self {
        let mut answer = Self::new(context);
        answer.push(&String::from_utf8_lossy(bytes));
        answer
    }

    /// Adds `piece` whole, or says that it does not fit. Only a first piece is ever split.
    pub(super) fn push(&mut self, piece: &str) -> bool {
        self.push_start(piece, piece.len(), "")
    }

    /// Likewise for the first `length` bytes of `piece`, followed by `ending`.
    pub(super) fn push_start(&mut self, piece: &str, length: usize, ending: &str) -> bool {
        let shown = self.excerpt.text.len() - self.hidden_bytes;
        self.is_cut |= shown + length + ending.len() > self.limit
            || self.hidden_bytes > self.limit / 2 + 4 * self.margin;
        if !self.is_cut {
            self.add(piece, length);
            self.excerpt.text += ending;
        } else if shown == 0 {
            self.add(piece, length.min(self.limit));
        }
        !self.is_cut
    }

    fn add(&mut self, piece: &str, length: usize) {
        let Excerpt { text, margins } = &mut self.excerpt;
        let cut = piece.floor_char_boundary(length);
        let end = piece.ceil_char_boundary(cut + self.margin);
        margins.extend((cut < end).then_some(text.len() + cut..text.len() + end));
        self.hidden_bytes += end - cut;
        *text += &piece[..end];
    }

    pub(super) fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// The text, or `if_empty`. `advice` says how to get the rest, if any was left out.
    pub(super) fn finish(self, if_empty: &str, advice: &str) -> Excerpt {
        match self.excerpt {
            text if self.is_cut => with_note(text, &format!("cut at the output limit; {advice}")),
            empty if empty.text.is_empty() => if_empty.to_owned().into(),
            text => text,
        }
    }
}

pub(super) fn with_note(mut excerpt: Excerpt, note: &str) -> Excerpt {
    let Excerpt { text, margins } = &mut excerpt;
    let last_margin = margins.last().filter(|margin| margin.end == text.len());
    let shown = &text[..last_margin.map_or(text.len(), |margin| margin.start)];
    let gap = if shown.ends_with('\n') { "" } else { "\n" };
    *text += &format!("{gap}[{note}]");
    excerpt
}
