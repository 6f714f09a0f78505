//! The manual, held to what the binary does.

#[cfg(target_os = "linux")]
mod configs;
mod links;
#[cfg(target_os = "linux")]
mod messages;
#[cfg(unix)]
mod orchestrators;
#[cfg(target_os = "linux")]
mod readme;
mod reference;
