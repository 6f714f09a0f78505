//! The kinds of value that a config holds, each checked as it is read.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use globset::{Glob, GlobMatcher};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};

/// Far enough for any job, and near enough that no clock arithmetic overflows.
const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// A positive duration: a number of seconds, or text such as `"90s"`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Seconds(pub(crate) Duration);

impl FromStr for Seconds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let duration = match text.trim().parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(text).ok(),
        };
        let duration = duration.filter(|duration| !duration.is_zero());
        duration.map(|duration| Self(duration.min(LONGEST))).ok_or_else(|| {
            format!("{text:?} is not a duration above zero; write seconds, or text such as \"90s\" or \"10m\"")
        })
    }
}

/// A positive size: a number of bytes, or text such as `"512MiB"`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Size(pub(super) u64);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            Ok(ByteSize(bytes @ 1..)) => Ok(Self(bytes)),
            _ => Err(format!(
                "{text:?} is not a size above zero; write bytes, or text such as \"512MiB\""
            )),
        }
    }
}

/// A number, a boolean or a string, as the text that it stands for.
#[derive(Clone)]
pub(super) struct Scalar(pub(super) String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => Ok(Self(text)),
            toml::Value::Array(_) | toml::Value::Table(_) => {
                Err(de::Error::custom("expected one value: a number, or text in quotes"))
            }
            scalar => Ok(Self(scalar.to_string())),
        }
    }
}

macro_rules! deserialize_from_scalar {
    ($($type:ty),*) => {$(
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Scalar::deserialize(deserializer)?.0.parse().map_err(de::Error::custom)
            }
        }
    )*};
}

deserialize_from_scalar!(Seconds, Size);

/// A glob over names.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern(Arc<GlobMatcher>);

impl Pattern {
    pub(crate) fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }

    pub(crate) fn as_str(&self) -> &str {
        self.0.glob().glob()
    }
}

impl TryFrom<String> for Pattern {
    type Error = globset::Error;

    fn try_from(text: String) -> Result<Self, globset::Error> {
        Ok(Self(Arc::new(Glob::new(&text)?.compile_matcher())))
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Pattern {}

impl std::hash::Hash for Pattern {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

/// A table, or a string that stands for a table with only a `path`.
#[derive(Debug, Clone)]
pub(super) struct PathOr<T>(pub(super) T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for PathOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Unlike an untagged enum, this keeps the table's own errors and their places.
        struct Either<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a path in quotes, or a table with `path`")
            }

            fn visit_str<E: de::Error>(self, path: &str) -> Result<T, E> {
                T::deserialize(de::value::MapDeserializer::new([("path", path)].into_iter()))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(table))
            }
        }

        deserializer.deserialize_any(Either(PhantomData)).map(Self)
    }
}
