//! What a call must pass before it runs: rules, approvals and the lock.

mod approvals;
mod lock;
mod rules;
