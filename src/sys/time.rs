//! Times as our formats write them: UTC, to the millisecond, so that they sort as text.

use std::time::SystemTime;

pub(crate) fn now() -> String {
    written(SystemTime::now())
}

pub(crate) fn written(time: SystemTime) -> String {
    humantime::format_rfc3339_millis(time).to_string()
}
