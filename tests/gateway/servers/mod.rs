//! Other MCP servers behind a role.

#![cfg(unix)]

mod controls;
mod distrust;
mod failures;
mod habits;
mod importing;
mod importing_oddities;
mod library;
#[cfg(target_os = "linux")]
mod processes;
mod questions;
mod relay;
mod remote;
mod settings;
mod setup;
