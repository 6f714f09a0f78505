//! Turns the commands that an AGENTS.md documents into tools, in three steps: [`parse`],
//! [`extract()`] and [`generate_mcp`]. [`generate_agentsmd`] goes the other way.
//!
//! Nothing here reads a file or runs a command. `docs/reference/commands.md` gives the rules.
//! They are heuristics, so a later version may offer, skip or name a command differently.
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

mod blanks;
mod block;
mod candidate;
mod caution;
mod evidence;
mod extract;
mod extraction;
#[cfg(any(test, fuzzing))]
mod fuzzing;
mod invocation;
mod judge;
mod manifest;
mod markdown;
mod marked;
mod mention;
mod naming;
mod options;
mod paths;
mod prose;
mod rules;
mod server;
mod shell;
mod signs;
mod stance;
mod words;

use bytesize::ByteSize;

pub(crate) use self::blanks::Blank;
pub use self::extract::extract;
pub(crate) use self::extract::extract_at_most;
pub use self::extraction::{Command, Extraction, Reason, Skipped, Step};
pub use self::manifest::{ManifestError, Section, generate_agentsmd};
pub use self::markdown::{Document, parse};
pub use self::options::Options;
pub use self::server::generate_mcp;

/// The largest AGENTS.md that the gateway reads. `parse` itself takes text of any size.
pub(crate) const MAX_FILE_SIZE: ByteSize = ByteSize::mib(2);
