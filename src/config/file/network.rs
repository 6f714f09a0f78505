//! `network` as it is written.

use std::fmt;
use std::num::NonZeroU16;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

#[derive(Clone)]
pub(crate) enum NetworkSetting {
    All(bool),
    List(Vec<Spanned<NetworkEntry>>),
}

#[derive(Clone)]
pub(crate) enum NetworkEntry {
    Port(NonZeroU16),
    /// Not yet checked, so that each bad one is reported at its own line.
    Host(String),
}

impl NetworkSetting {
    pub(super) fn is_closed(&self) -> bool {
        matches!(self, Self::All(false))
    }
}

impl<'de> Deserialize<'de> for NetworkSetting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Setting;

        impl<'de> Visitor<'de> for Setting {
            type Value = NetworkSetting;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(
                    "true, false, or a list of TCP ports such as [443], or of hosts such as \
                     [\"api.example.com\"]",
                )
            }

            fn visit_bool<E>(self, open: bool) -> Result<NetworkSetting, E> {
                Ok(NetworkSetting::All(open))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<NetworkSetting, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list)).map(NetworkSetting::List)
            }
        }

        deserializer.deserialize_any(Setting)
    }
}

impl<'de> Deserialize<'de> for NetworkEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entry;

        impl Visitor<'_> for Entry {
            type Value = NetworkEntry;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a host in quotes, or a TCP port")
            }

            fn visit_i64<E: de::Error>(self, port: i64) -> Result<NetworkEntry, E> {
                NonZeroU16::deserialize(port.into_deserializer()).map(NetworkEntry::Port)
            }

            fn visit_str<E>(self, host: &str) -> Result<NetworkEntry, E> {
                Ok(NetworkEntry::Host(host.to_owned()))
            }
        }

        deserializer.deserialize_any(Entry)
    }
}
