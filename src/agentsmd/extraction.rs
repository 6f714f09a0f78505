//! The commands that a file offers, and those that it does not.

use std::fmt;

use serde_json::{Value, json};

use super::blanks::Blank;

/// What [`extract`](super::extract()) found.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Extraction {
    /// The tools: those from code blocks first, then those from code spans.
    pub commands: Vec<Command>,
    /// Each mention of a command that is not offered, by line.
    pub skipped: Vec<Skipped>,
}

/// A documented command that can run with no shell and no further arguments.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Command {
    /// Unique in its extraction, and matches `[A-Za-z0-9_-]{1,64}`.
    pub name: String,
    /// What the file says about the command, and the command itself.
    pub description: String,
    /// The command as written, less its comment and line breaks.
    pub text: String,
    /// Where it starts in the file, counted from 1.
    pub line: usize,
    /// At least one. Run them in order, and stop at the first that fails.
    pub steps: Vec<Step>,
    /// What a caller fills in. Only the gateway asks for such commands.
    pub(crate) blanks: Vec<Blank>,
}

/// One program to start.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Step {
    /// The program, then its arguments.
    pub argv: Vec<String>,
    /// Relative to the file's folder, with no `..`; empty for that folder.
    pub cwd: String,
    /// Variables to add to the environment.
    pub env: Vec<(String, String)>,
}

impl Step {
    /// By hand, since a derived `Serialize` would make serde a part of the public API.
    pub(crate) fn to_json(&self) -> Value {
        json!({ "argv": self.argv, "cwd": self.cwd, "env": self.env })
    }
}

/// A command that is not offered.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// Where it starts in the file, counted from 1.
    pub line: usize,
    /// The command as written, less its comment and line breaks.
    pub text: String,
    /// The first rule that it fails.
    pub reason: Reason,
}

/// Why a command is skipped. It displays in snake case, as in `needs_shell`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// The file says not to run it.
    Forbidden,
    /// A part of it stands for something that the reader must fill in.
    Placeholder,
    /// It has a pipe, a glob, a variable or other shell syntax.
    NeedsShell,
    /// Its program is not a launcher, and the file does not show it to be a tool for the project.
    UnknownProgram,
    /// It leaves the file's folder.
    OutsideRoot,
    /// It lacks an argument.
    Incomplete,
    /// It would not exit by itself.
    LongRunning,
    /// It publishes or destroys something, or changes how programs are loaded.
    Risky,
    /// It is over 4,096 bytes, or follows more `cd` and `export` than can be carried along.
    TooLong,
    /// [`Options::strict`](super::Options::strict) does not accept its heading.
    Strict,
    /// [`Options::exclude`](super::Options::exclude) names it.
    Excluded,
    /// The file speaks of it, as of what CI runs, and never tells the reader to run it.
    Mentioned,
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Forbidden => "forbidden",
            Self::Placeholder => "placeholder",
            Self::NeedsShell => "needs_shell",
            Self::UnknownProgram => "unknown_program",
            Self::OutsideRoot => "outside_root",
            Self::Incomplete => "incomplete",
            Self::LongRunning => "long_running",
            Self::Risky => "risky",
            Self::TooLong => "too_long",
            Self::Strict => "strict",
            Self::Excluded => "excluded",
            Self::Mentioned => "mentioned",
        })
    }
}
