//! Limits that take too long to reach for every `cargo test`. `.ci/run limits` tries them.

mod caches;
mod editing;
mod explaining;
mod hiding;
mod operators;
mod scans;
mod servers;
mod sockets;
mod trail;
