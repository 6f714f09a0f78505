//! The command line.

mod bad_input;
mod basics;
#[cfg(unix)]
mod check;
#[cfg(unix)]
mod client_config;
mod drop_in;
mod drop_in_flags;
#[cfg(target_os = "linux")]
mod init;
