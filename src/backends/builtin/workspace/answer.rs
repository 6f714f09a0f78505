//! A tool's text, kept within the role's `max_output`.

use super::call::Context;
use crate::executor::native::Excerpt;
use crate::sys::text::start_of;

/// Held back for the note that says what was left out.
const NOTE_BYTES: usize = 160;
/// One line of a minified file must not fill the answer.
const MAX_QUOTED_BYTES: usize = 500;

pub(super) struct BoundedText {
    excerpt: Excerpt,
    limit: usize,
    margin: usize,
    /// In its margins.
    hidden_bytes: usize,
    is_cut: bool,
}

impl BoundedText {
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

    /// Likewise for a line that is quoted from a file, of which only the start is shown.
    pub(super) fn push_line(&mut self, label: &str, line: &str) -> bool {
        let shown = line.floor_char_boundary(MAX_QUOTED_BYTES);
        let ending = if shown < line.len() { " [line cut]\n" } else { "\n" };
        self.push_start(&format!("{label}{line}"), label.len() + shown, ending)
    }

    /// Fills an empty answer, and gives the number of the first line that it does not hold whole.
    pub(super) fn push_lines(&mut self, bytes: &[u8], first: usize) -> usize {
        let text = String::from_utf8_lossy(bytes);
        self.push(&text);
        first + start_of(&text, self.limit).matches('\n').count().max(1)
    }

    /// Adds the first `length` bytes of `piece`, followed by `ending`.
    fn push_start(&mut self, piece: &str, length: usize, ending: &str) -> bool {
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
        let Excerpt { text, margins, .. } = &mut self.excerpt;
        let cut = piece.floor_char_boundary(length);
        let end = piece.ceil_char_boundary(cut + self.margin);
        margins.extend((cut < end).then_some(text.len() + cut..text.len() + end));
        self.hidden_bytes += end - cut;
        *text += &piece[..end];
    }

    pub(super) fn is_empty(&self) -> bool {
        self.excerpt.text.is_empty()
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

/// Whether the last line of `text` is a note on where to continue reading.
pub(super) fn ends_in_a_note(text: &str) -> bool {
    let last = text.trim_end().lines().next_back().unwrap_or_default();
    let is_ours =
        ["[more lines follow; ", "[cut at the output limit; "].map(|it| last.starts_with(it));
    is_ours.contains(&true) && last.contains("continue with offset ")
}

pub(super) fn with_note(mut excerpt: Excerpt, note: &str) -> Excerpt {
    let Excerpt { text, margins, .. } = &mut excerpt;
    let last_margin = margins.last().filter(|margin| margin.end == text.len());
    let shown = &text[..last_margin.map_or(text.len(), |margin| margin.start)];
    let gap = if shown.ends_with('\n') { "" } else { "\n" };
    *text += &format!("{gap}[{note}]");
    excerpt
}
