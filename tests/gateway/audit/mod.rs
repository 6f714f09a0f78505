//! What the gateway records about calls.

mod metrics;
mod trail;
