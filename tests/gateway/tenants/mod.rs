//! Tenants that share one gateway.

mod admission;
#[cfg(unix)]
mod bystanders;
#[cfg(unix)]
mod reach;
mod separation;
