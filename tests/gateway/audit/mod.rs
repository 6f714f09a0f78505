//! What the gateway records about calls.

#[cfg(unix)]
mod log;
mod metrics;
mod spans;
mod trail;
