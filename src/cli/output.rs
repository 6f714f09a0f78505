//! How a command answers: on standard output, and with its exit code.

use std::fmt::Display;
use std::io::{self, Write};

/// The answer is no: a tool error, a denial, a problem found.
pub(super) const EXIT_NO: u8 = 1;
/// Bad usage, or a config that the command cannot use.
pub(super) const EXIT_UNUSABLE: u8 = 2;

/// Like `println!`, but a reader that left early, such as `head`, is no error.
pub(super) fn print(text: impl Display) -> io::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
