//! Changes made while the gateway runs.

mod edges;
mod saving;
