//! Draws one line of a config, with carets under the culprit.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use crate::config::spans::Span;
use crate::sys::text::steers_display;

const MASK: &str = "***";
const TAB: &str = "    ";
/// A line of more characters than these together is cut around its culprit.
const MAX_CULPRIT: usize = 60;
const MAX_BESIDE: usize = 30;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Snippet {
    number: usize,
    before: String,
    culprit: String,
    after: String,
}

impl Snippet {
    /// The spans are within `line`, and `masked` is in order.
    pub(super) fn new(number: usize, line: &str, masked: &[Span], culprit: &Span) -> Self {
        let mut parts = <[String; 3]>::default();
        let (mut masked, mut at) = (masked.iter().peekable(), 0);
        while let Some(character) = line[at..].chars().next() {
            let secret = masked.next_if(|secret| secret.start <= at);
            // A comment may hold anything.
            if secret.is_none() && character == '#' {
                break;
            }
            let end = secret.map_or(at + character.len_utf8(), |secret| secret.end.max(at));
            // The parser points just past a value that lacks its closing quote.
            let is_before = end <= culprit.start && !(secret.is_some() && end == line.len());
            let is_after = at >= culprit.end && at > culprit.start;
            let part = &mut parts[if is_before {
                0
            } else if is_after {
                2
            } else {
                1
            }];
            match (secret, character) {
                (Some(_), _) => part.push_str(MASK),
                (None, '\t') => part.push_str(TAB),
                (None, _) if steers_display(character) => part.push(char::REPLACEMENT_CHARACTER),
                (None, _) => part.push(character),
            }
            at = end;
        }
        let is_long = parts.concat().chars().count() > MAX_CULPRIT + 2 * MAX_BESIDE;
        let [mut before, mut culprit, mut after] = parts;
        if is_long {
            keep_end(&mut before, MAX_BESIDE);
            keep_start(&mut after, MAX_BESIDE);
            if keep_start(&mut culprit, MAX_CULPRIT) {
                after.clear();
            }
        }
        Self { number, before, culprit, after }
    }
}

impl fmt::Display for Snippet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { number, before, culprit, after } = self;
        let gutter = " ".repeat(number.to_string().len());
        let (indent, carets) = (" ".repeat(before.width()), "^".repeat(culprit.width().max(1)));
        let line = format!("  {number} | {before}{culprit}{after}");
        write!(f, "{}\n  {gutter} | {indent}{carets}", line.trim_end())
    }
}

/// Says whether anything was cut.
fn keep_start(text: &mut String, characters: usize) -> bool {
    let cut = text.char_indices().nth(characters).map(|(at, _)| at);
    cut.inspect(|&at| text.replace_range(at.., "…")).is_some()
}

fn keep_end(text: &mut String, characters: usize) {
    if let Some((at, last_cut)) = text.char_indices().nth_back(characters) {
        text.replace_range(..at + last_cut.len_utf8(), "…");
    }
}
