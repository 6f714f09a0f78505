//! The commands of an AGENTS.md: found, generated and served.

mod forms;
mod properties;
#[cfg(unix)]
mod serving;
mod subcommands;
