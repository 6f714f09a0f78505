//! The machine: files, paths, digests, variables, signals, threads and the outgoing HTTP client.

pub(crate) mod ambient;
pub(crate) mod checkout;
pub(crate) mod digest;
pub(crate) mod files;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
pub(crate) mod git;
pub(crate) mod incoming;
pub(crate) mod input;
pub(crate) mod json;
pub(crate) mod lane;
pub(crate) mod oauth;
pub(crate) mod os;
pub(crate) mod paths;
pub(crate) mod per_minute;
pub(crate) mod probe;
#[cfg(test)]
pub(crate) mod properties;
pub(crate) mod shortage;
#[cfg(target_os = "linux")]
pub(crate) mod side_runtime;
pub(crate) mod sync;
pub(crate) mod text;
pub(crate) mod time;
pub(crate) mod watcher;
pub(crate) mod web;
pub(crate) mod workload;
