//! The Model Context Protocol, for both of its eras. Knows nothing of how tools run.

mod handler;
pub(crate) mod http;
mod lines;
mod list_changes;
mod progress;
pub(crate) mod stdio;
pub(crate) mod wire;
