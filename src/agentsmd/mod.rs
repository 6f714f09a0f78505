//! Turns the commands that an AGENTS.md documents into tools, in three steps: [`parse`],
//! [`extract`] and [`generate_mcp`]. [`generate_agentsmd`] goes the other way.
//!
//! Nothing here reads a file or runs a command. `docs/agentsmd.md` gives the rules.
//!
//! ```
//! use rappmcp::agentsmd::{self, Options, Reason};
//!
//! let document = agentsmd::parse("Run `cd web && npm test`. Never run `make all`.");
//! let mut options = Options::default();
//! options.launchers.push("earthly".to_owned());
//! let found = agentsmd::extract(&document, &options);
//!
//! assert_eq!(found.commands[0].name, "web_test");
//! assert_eq!(found.commands[0].steps[0].argv, ["npm", "test"]);
//! assert_eq!(found.skipped[0].reason, Reason::Forbidden);
//!
//! let python = agentsmd::generate_mcp(&found.commands, "my-project");
//! assert!(python.contains("web_test"));
//! ```

mod block;
mod extract;
mod invocation;
mod manifest;
mod markdown;
mod naming;
mod prose;
mod rules;
mod server;
mod shell;
mod words;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use extract::extract;
pub use manifest::{ManifestError, Section, generate_agentsmd};
pub use markdown::{Document, parse};
pub use server::generate_mcp;

/// The largest AGENTS.md that `rappmcp` reads. [`parse`] itself takes text of any size.
pub const MAX_BYTES: usize = 2 * 1024 * 1024;

/// Adjusts the rules of [`extract`]. Start from [`Options::default`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// Keep only what is under a heading about building, testing or running, and the code blocks
    /// before the first heading.
    pub strict: bool,
    /// More programs that a command may start with.
    pub launchers: Vec<String>,
    /// Tool names or command texts to offer although a rule skips them. What needs a shell, leaves
    /// the file's folder or is too long stays skipped.
    pub include: Vec<String>,
    /// Tool names or command texts to leave out, even if included. No other tool is renamed.
    pub exclude: Vec<String>,
}

/// What [`extract`] found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Extraction {
    /// The tools: those from code blocks first, then those from code spans.
    pub commands: Vec<Command>,
    /// Each mention of a command that is not offered, by line.
    pub skipped: Vec<Skipped>,
}

/// A documented command that can run with no shell and no further arguments.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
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
}

/// One program to start.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// The program, then its arguments.
    pub argv: Vec<String>,
    /// Relative to the file's folder, with no `..`; empty for that folder.
    pub cwd: String,
    /// Variables to add to the environment.
    pub env: Vec<(String, String)>,
}

/// A command that is not offered.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Skipped {
    /// Where it starts in the file, counted from 1.
    pub line: usize,
    /// The command as written, less its comment and line breaks.
    pub text: String,
    /// The first rule that it fails.
    pub reason: Reason,
}

/// Why a command is skipped. It displays and serializes in snake case, as in `needs_shell`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// The file says not to run it.
    Forbidden,
    /// A part of it stands for something that the reader must fill in.
    Placeholder,
    /// It has a pipe, a glob, a variable or other shell syntax.
    NeedsShell,
    /// One step of a chain starts with a program that is not a launcher.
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
    /// [`Options::strict`] does not accept its heading.
    Strict,
    /// [`Options::exclude`] names it.
    Excluded,
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
