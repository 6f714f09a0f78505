//! What a role's calls may touch, as the config says it.

use std::fmt;

use schemars::JsonSchema;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::paths::Place;
use crate::model::Network;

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
    pub(crate) network: Network,
    pub(crate) memory: Option<u64>,
}

/// `true`, `false`, or a list of ports.
#[derive(Clone)]
pub(crate) struct NetworkSetting(pub(super) Network);

impl<'de> Deserialize<'de> for NetworkSetting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Setting;

        impl<'de> Visitor<'de> for Setting {
            type Value = Network;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("true, false, or a list of TCP ports such as [443]")
            }

            fn visit_bool<E>(self, open: bool) -> Result<Network, E> {
                Ok(if open { Network::Open } else { Network::Closed })
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, ports: A) -> Result<Network, A::Error> {
                let ports = Vec::<std::num::NonZeroU16>::deserialize(
                    de::value::SeqAccessDeserializer::new(ports),
                )?;
                Ok(Network::Ports(ports.into_iter().map(Into::into).collect()))
            }
        }

        deserializer.deserialize_any(Setting).map(Self)
    }
}
