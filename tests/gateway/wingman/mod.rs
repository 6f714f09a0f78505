//! The shipped Wingman agent.

#![cfg(unix)]

mod actions;
mod guardrails;
