//! What `check`, `access` and `explain` report. Nothing here calls a tool.

pub(crate) mod access;
pub(crate) mod check;
pub(crate) mod refusals;
