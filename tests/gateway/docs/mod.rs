//! The manual, held to what the binary does.

#[cfg(target_os = "linux")]
mod configs;
#[cfg(target_os = "linux")]
mod guide;
mod install;
mod links;
#[cfg(target_os = "linux")]
mod messages;
#[cfg(unix)]
mod orchestrators;
#[cfg(target_os = "linux")]
mod reader;
mod reference;
