//! Limits on all of a call's processes together.

use std::fmt;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct TreeLimits {
    pub(crate) processes: Option<u32>,
    /// In bytes.
    pub(crate) memory: Option<u64>,
}

/// One that a call has passed.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum TreeLimit {
    Processes(u32),
    Memory(u64),
}

#[cfg(target_os = "linux")]
impl TreeLimits {
    pub(crate) fn any(self) -> bool {
        self != Self::default()
    }
}

impl fmt::Display for TreeLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Processes(most) => write!(f, "had over {most} processes, the role's `processes`"),
            Self::Memory(most) => {
                write!(f, "used over {} in all, the role's `total_memory`", ByteSize(most))
            }
        }
    }
}
