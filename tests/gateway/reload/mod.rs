//! Changes made while the gateway runs.

mod edges;
#[cfg(unix)]
mod replaced;
mod saving;
