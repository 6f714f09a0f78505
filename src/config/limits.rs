//! What a role's calls may touch, as the config says it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::paths::Place;
use crate::model::{HideLists, Network, TreeLimits};

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Level {
    /// Reads the worktree, and writes only its own state and `write`.
    #[default]
    ReadOnly,
    /// Also writes the worktree.
    ReadWrite,
    /// Unconfined, with the real HOME. Refused when tenants exist.
    Everything,
}

impl Level {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::ReadWrite => "read-write",
            Self::Everything => "everything",
        }
    }
}

// Ordered from the strictest to the loosest.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Sandbox {
    /// Refuse to start where this machine cannot enforce a role's limits.
    Required,
    /// Enforce what this machine can, and say what is missing.
    #[default]
    BestEffort,
    /// Confine nothing.
    Off,
}

impl Sandbox {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Required => "required",
            Self::BestEffort => "best-effort",
            Self::Off => "off",
        }
    }
}

#[derive(Debug)]
pub(crate) struct SandboxLimits {
    pub(crate) level: Level,
    pub(crate) read: Vec<Place>,
    pub(crate) write: Vec<Place>,
    pub(crate) hide: HideLists,
    pub(crate) network: Network,
    pub(crate) memory: Option<u64>,
    pub(crate) tree: TreeLimits,
}
