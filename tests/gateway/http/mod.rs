//! The gateway over HTTP.

mod lifecycle;
mod requests;
mod sessions;
