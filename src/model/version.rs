//! The version of the config's format.

use serde::{Deserialize, Serialize};

/// What a config means never changes, so whatever would widen its grants waits for the next version.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Version {
    One,
    Two,
}
