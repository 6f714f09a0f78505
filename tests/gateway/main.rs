//! Tests of the real binary, driven the way its users drive it: one module per topic.

mod access;
mod bad_input;
mod binding;
mod cli;
mod concurrency;
mod deadlines;
mod drop_in;
mod environment;
mod folders;
mod isolation;
mod loading;
mod lookup;
#[cfg(target_os = "linux")]
mod process_tree;
mod protocol;
mod reload;
mod results;
mod support;
mod trust;
mod unflushed;
