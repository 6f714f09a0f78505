//! A piece of code that might be a command, with what the file says about it.

use std::sync::Arc;

#[derive(Debug, Clone, Default)]
pub(super) struct Mention {
    pub(super) line: usize,
    pub(super) code: String,
    pub(super) note: Note,
    pub(super) ban: Ban,
    /// It is a line of a loop, a heredoc or a quotation, and means nothing alone.
    pub(super) is_fragment: bool,
    /// Nothing around it says to run it, so a single word there is just a name.
    pub(super) is_in_passing: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ban {
    #[default]
    None,
    Exact,
    /// With any further arguments too.
    Prefix,
}

/// A command's description.
#[derive(Debug, Clone, Default)]
pub(super) struct Note {
    pub(super) text: Arc<str>,
    pub(super) says_endless: bool,
}
