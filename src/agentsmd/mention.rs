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
    pub(super) stance: Stance,
    /// It starts its passage or ends its phrase, so it is no part of a longer name for something.
    pub(super) stands_alone: bool,
    /// What its passage says against it, beyond a `ban`.
    pub(super) is_discouraged: bool,
    /// Its row has a ❌ that is about something else.
    pub(super) is_beside_a_cross: bool,
    /// It was pasted with a space that is not ASCII.
    pub(super) had_odd_spaces: bool,
    /// Its block is for another shell, or tagged as text.
    pub(super) is_in_other_block: bool,
}

/// How plainly the file offers a piece of code as something to run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stance {
    /// Something else runs it, or it names a style.
    Described,
    #[default]
    Neutral,
    /// It is an entry of a list, a table or a block with no tag.
    Listed,
    /// It is in a shell block, or a sentence says to run it.
    Told,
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
    /// Whether the text speaks of other commands too.
    pub(super) is_shared: bool,
}
