//! Makes a declared schema fit to serve, or says why it is not.

pub(super) mod branches;
pub(super) mod checker;
pub(super) mod cost;
mod effort;
mod mistakes;
pub(super) mod repair;
pub(super) mod shape;
