//! A role-filtered MCP gateway that runs every tool call in a fresh process.
//!
//! The product is the `rappmcp` command; `docs/architecture.md` maps the modules. As a library,
//! the crate offers [`agentsmd`].

#![deny(missing_docs, unreachable_pub)]

mod admin;
pub mod agentsmd;
mod backends;
mod catalog;
mod cli;
mod cluster;
mod config;
mod executor;
mod gateway;
mod identity;
mod import;
mod inspect;
mod mcp;
mod model;
mod policy;
mod sandbox;
mod sys;

#[cfg(fuzzing)]
pub use self::cli::fuzzing::fuzz_target;

/// Runs the `rappmcp` command with this process's arguments.
///
/// The gateway starts helper processes by running its own executable again, so call this first
/// thing in `main`:
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     rappmcp::main()
/// }
/// ```
#[must_use]
pub fn main() -> std::process::ExitCode {
    sys::os::with_usual_stack(cli::main)
}
