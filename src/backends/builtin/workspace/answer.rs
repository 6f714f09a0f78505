//! A tool's text, kept within the role's `max_output`.

use super::call::Context;

/// Held back for the note that says what was left out.
const NOTE_BYTES: usize = 160;

pub(super) struct Answer {
    text: String,
    limit: usize,
    is_cut: bool,
}

impl Answer {
    pub(super) fn new(context: &Context) -> Self {
        let limit = context.max_output.saturating_sub(NOTE_BYTES).max(context.max_output / 2);
        Self { text: String::new(), limit, is_cut: false }
    }

    pub(super) fn of(bytes: &[u8], context: &Context) -> Self {
        let mut answer = Self::new(context);
        answer.push(&String::from_utf8_lossy(bytes));
        answer
    }

    /// Adds `piece` whole, or says that it does not fit. Only a first piece is ever split.
    pub(super) fn push(&mut self, piece: &str) -> bool {
        self.is_cut |= self.text.len() + piece.len() > self.limit;
        if !self.is_cut {
            self.text.push_str(piece);
        } else if self.text.is_empty() {
            self.text.push_str(&piece[..piece.floor_char_boundary(self.limit)]);
        }
        !self.is_cut
    }

    pub(super) fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// The text, or `if_empty`. `advice` says how to get the rest, if any was left out.
    pub(super) fn finish(self, if_empty: &str, advice: &str) -> String {
        match self.text {
            text if self.is_cut => with_note(text, &format!("cut at the output limit; {advice}")),
            text if text.is_empty() => if_empty.to_owned(),
            text => text,
        }
    }
}

pub(super) fn with_note(text: String, note: &str) -> String {
    let gap = if text.ends_with('\n') { "" } else { "\n" };
    format!("{text}{gap}[{note}]")
}
