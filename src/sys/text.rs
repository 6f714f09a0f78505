//! Text from strangers, made safe to show.

use std::borrow::Cow;
use std::fmt::Write;

/// It must not move the cursor, turn the text around, nor start a line of a log or a report.
pub(crate) fn printable(text: &str) -> String {
    text.replace(steers_display, " ")
}

/// Spells out what could mislead the reader of a line, in a way that leaves JSON's meaning alone.
/// Whoever wrote the line has dealt with ASCII's own control characters, as JSON does.
pub(crate) fn escape_hidden(line: &str) -> Cow<'_, str> {
    let is_hidden = |it: char| it >= '\u{7f}' && (steers_display(it) || is_invisible(it));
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
            | '\u{180e}'
            | '\u{200b}'..='\u{200d}'
            | '\u{2060}'..='\u{206f}'
            | '\u{3164}'
            | '\u{feff}'
            | '\u{fff9}'..='\u{fffb}'
            | '\u{e0000}'..='\u{e0fff}'
    )
}
