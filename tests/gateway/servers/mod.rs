//! Other MCP servers behind a role.

#![cfg(unix)]

mod controls;
mod distrust;
mod failures;
#[cfg(target_os = "linux")]
mod processes;
mod relay;
mod remote;
mod setup;
