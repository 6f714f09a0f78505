//! What users stored with a released version opens whole in this one.

// The fixtures hold Unix's paths, and a server that is a shell script.
#![cfg(unix)]

mod access;
mod audit;
mod lock;
mod revocations;
mod roles;
mod stored;
mod trust;
mod version_1;
