//! Changes made while the gateway runs.

mod edges;
#[cfg(unix)]
mod held_back;
#[cfg(unix)]
mod replaced;
mod saving;
#[cfg(unix)]
mod stale;
