//! What a caller can change about the rules.

/// Adjusts the rules of [`extract`](super::extract()). Start from [`Options::default`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// Keep only what is under a heading about building, testing or running, and the code blocks
    /// before the first heading.
    pub strict: bool,
    /// More programs that a command may start with.
    pub launchers: Vec<String>,
    /// Offer no other program, however plainly the file says to run it, and skip no launcher's
    /// command on a guess.
    pub launchers_only: bool,
    /// Offer commands with placeholders, whose words then hold `{name}` for each of their blanks.
    pub(crate) arguments: bool,
    /// Tool names or command texts to offer although a rule skips them. What needs a shell, leaves
    /// the file's folder or is too long stays skipped.
    pub include: Vec<String>,
    /// Tool names or command texts to leave out, even if included. No other tool is renamed.
    pub exclude: Vec<String>,
}
