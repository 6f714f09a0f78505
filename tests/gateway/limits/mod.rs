//! Input that is too large, and resources that run out.

#[cfg(target_os = "linux")]
mod cap;
#[cfg(target_os = "linux")]
mod exhaustion;
mod files;
mod memory;
mod messages;
mod output;
#[cfg(target_os = "linux")]
mod pools;
mod waiting;
