//! Turns an MCP client's list of servers into tables of a config. It starts none of them.

mod command;
mod document;
mod file;
mod needs;
mod remote;
mod secrets;
mod server;
mod values;

pub(crate) use self::document::Document;
pub(crate) use self::file::read;
pub(crate) use self::server::{Importer, Outcome};
