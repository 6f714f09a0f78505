//! The Model Context Protocol, for both of its eras. Knows nothing of how tools run.

mod budget;
mod elicitation;
mod handler;
pub(crate) mod http;
mod lines;
mod list_changes;
mod outbox;
mod progress;
pub(crate) mod stdio;
pub(crate) mod wire;

const TOO_DEEP: &str = "the message is nested deeper than the limit of 128";

fn is_too_deep(error: &serde_json::Error) -> bool {
    error.to_string().starts_with("recursion limit")
}
