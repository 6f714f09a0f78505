//! Text for people to read, and strangers' text made safe to show.

use std::borrow::Cow;
use std::fmt::{Display, Write};

/// As many whole characters as fit in `bytes`.
pub(crate) fn start_of(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// As in "a, b and 3 more".
pub(crate) fn some_of(items: impl ExactSizeIterator<Item = impl Display>, most: usize) -> String {
    let more = items.len().saturating_sub(most);
    let named = Vec::from_iter(items.take(most).map(|it| it.to_string())).join(", ");
    if more == 0 { named } else { format!("{named} and {more} more") }
}

/// As in "1 tool" and "2 tools".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// It must not move the cursor, turn the text around, nor start a line of a log or a report.
pub(crate) fn printable(text: &str) -> String {
    text.replace(steers_display, " ")
}

/// One line, with what is hidden spelled out. Most texts are plain, and are not copied.
pub(crate) fn one_plain_line<'a>(text: impl Into<Cow<'a, str>>) -> Cow<'a, str> {
    let text = text.into();
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if is_plain { text } else { printable(&escape_hidden(&text)).into() }
}

/// Spells out what could mislead the reader of a line, in a way that leaves JSON's meaning alone.
/// Whoever wrote the line has dealt with ASCII's own control characters, as JSON does.
pub(crate) fn escape_hidden(line: &str) -> Cow<'_, str> {
    if !line.contains(is_hidden) {
        return line.into();
    }
    let mut shown = String::with_capacity(line.len());
    for character in line.chars() {
        if is_hidden(character) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _ = write!(shown, "\\u{unit:04x}");
            }
        } else {
            shown.push(character);
        }
    }
    shown.into()
}

/// Beyond ASCII's control characters, which whoever quotes a text has dealt with.
pub(crate) fn is_hidden(character: char) -> bool {
    character >= '\u{7f}' && (steers_display(character) || is_invisible(character))
}

/// Control characters, line separators, and the marks that set the direction of text.
pub(crate) fn steers_display(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Joiners, fillers and tags, in which a whole text can hide.
fn is_invisible(character: char) -> bool {
    matches!(
        character,
        '\u{ad}'
            | '\u{34f}'
            | '\u{115f}'..='\u{1160}'
            | '\u{180e}'
            | '\u{200b}'..='\u{200d}'
            | '\u{2060}'..='\u{206f}'
            | '\u{3164}'
            // The last two selectors only choose an emoji's style.
            | '\u{fe00}'..='\u{fe0d}'
            | '\u{feff}'
            | '\u{ffa0}'
            | '\u{fff9}'..='\u{fffb}'
            | '\u{e0000}'..='\u{e0fff}'
    )
}
