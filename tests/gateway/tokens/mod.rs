//! Issuing, delegating, verifying and revoking tokens.

mod commands;
#[cfg(unix)]
mod delegation;
mod issuers;
mod signing_in;
