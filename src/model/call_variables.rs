//! The variables that differ from call to call.

pub(crate) const TIMEOUT: &str = "RAPPMCP_CALL_TIMEOUT";
pub(crate) const TRACEPARENT: &str = "TRACEPARENT";
pub(crate) const TRACESTATE: &str = "TRACESTATE";
pub(crate) const SUBJECT: &str = "RAPPMCP_SUBJECT";
pub(crate) const TASK: &str = "SA_TASK_ID";
pub(crate) const SESSION: &str = "SA_SESSION_ID";

pub(crate) const ALL: [&str; 6] = [TIMEOUT, TRACEPARENT, TRACESTATE, SUBJECT, TASK, SESSION];

/// The caller's own, which no tool or server is given.
pub(crate) const CALLER_TOKEN: &str = "RAPPMCP_TOKEN";
