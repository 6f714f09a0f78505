//! A role-filtered MCP gateway that runs every tool call in a fresh process.
//!
//! The product is the `rappmcp` command; `docs/architecture.md` maps the modules. As a library,
//! the crate offers [`agentsmd`].

#![deny(missing_docs, unreachable_pub)]

mod access;
mod admission;
pub mod agentsmd;
mod ambient;
mod audit;
mod builtin;
mod catalog;
mod check;
mod checkout;
mod cli;
mod cluster;
mod config;
mod digest;
mod executor;
mod files;
mod gateway;
mod identity;
mod input;
mod kernel;
mod keys;
mod mcp;
mod metrics;
mod names;
mod paths;
mod policy;
#[cfg(test)]
mod properties;
mod sources;
mod sync;
mod text;
mod upstream;
mod watcher;
mod web;
mod workspace;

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
    executor::os::with_usual_stack(cli::main)
}
