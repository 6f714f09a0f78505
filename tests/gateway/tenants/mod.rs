//! Tenants that share one gateway.

mod admission;
#[cfg(unix)]
mod bystanders;
#[cfg(target_os = "linux")]
mod hung_file_system;
#[cfg(unix)]
mod reach;
mod separation;
