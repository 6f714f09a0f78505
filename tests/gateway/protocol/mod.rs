//! MCP itself, on stdio.

mod unreadable;
mod wire;
