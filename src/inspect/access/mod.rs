//! Reports on who can do what. Every verdict in them is `policy`'s; nothing here calls a tool.

mod commands;
pub(crate) mod diff;
mod dormant;
pub(crate) mod explanation;
mod limits;
pub(crate) mod matrix;
mod network;
mod rights;

pub(crate) use self::dormant::{dormant, lets_through};
pub(super) use self::rights::{as_written, portable};
