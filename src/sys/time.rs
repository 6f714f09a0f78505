//! Times as our formats write them: UTC, to the millisecond, so that they sort as text.

use std::time::{SystemTime, UNIX_EPOCH};

pub(crate) fn now() -> String {
    written(SystemTime::now())
}

pub(crate) fn written(time: SystemTime) -> String {
    humantime::format_rfc3339_millis(time).to_string()
}

/// Since 1970, as tokens count time.
pub(crate) fn unix_seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

pub(crate) fn unix_now() -> u64 {
    unix_seconds(SystemTime::now())
}
