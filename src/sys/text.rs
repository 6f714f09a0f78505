//! Text from strangers, made safe to show.

/// It must not move the cursor, nor start a line of a log or a report.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
