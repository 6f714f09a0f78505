//! Finding, trusting and reading the config.

#[cfg(unix)]
mod cluster;
mod lookup;
#[cfg(unix)]
mod mistakes;
#[cfg(unix)]
mod pipes;
mod schema;
mod snippets;
mod trust;
#[cfg(unix)]
mod version_2;
