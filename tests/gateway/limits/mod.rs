//! Input that is too large, and resources that run out.

mod builtin;
mod calls;
#[cfg(target_os = "linux")]
mod cap;
mod config_values;
#[cfg(target_os = "linux")]
mod exhaustion;
#[cfg(target_os = "linux")]
mod far;
mod files;
#[cfg(target_os = "linux")]
mod hidden;
#[cfg(target_os = "linux")]
mod hosts;
mod importing;
mod memory;
mod messages;
mod mock;
mod operators;
mod output;
#[cfg(target_os = "linux")]
mod pools;
mod schemas;
mod servers;
mod trail;
mod waiting;
