//! The Model Context Protocol, for both of its eras. Knows nothing of how tools run.

mod handler;
mod lines;
mod progress;
pub(crate) mod stdio;
pub(crate) mod wire;
