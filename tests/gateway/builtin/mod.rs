//! The tools and roles that come with the binary.

mod chat;
mod files;
#[cfg(unix)]
mod git;
mod hidden;
mod orchestrator;
#[cfg(unix)]
mod stock;
