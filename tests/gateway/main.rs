//! Tests of the real binary, driven the way its users drive it: one folder per topic.

mod access;
mod agents;
mod agentsmd;
mod audit;
mod builtin;
mod calls;
mod cli;
mod config;
mod docs;
mod http;
mod limits;
mod operators;
mod policy;
mod protocol;
mod released;
mod reload;
mod run;
mod sandbox;
mod secrets;
mod servers;
#[cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]
mod support;
mod tenants;
mod tokens;
mod wingman;
