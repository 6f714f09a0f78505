//! The kinds of value that a config holds, each checked as it is read.

use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use globset::{Glob, GlobMatcher};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use url::Url;

use crate::model::names::is_name_character;

/// Far enough for any job, and near enough that no clock arithmetic overflows.
const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
/// The glob library panics on a pattern that is too large to compile.
const MAX_GLOB_BYTES: usize = 4096;

pub(super) const BACKSLASHES: &str = "in double quotes a backslash starts an escape; write a path \
                                      with forward slashes, or put it in single quotes";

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
pub(crate) struct Size(pub(super) u64);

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
struct Scalar(String);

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

deserialize_from_scalar!(Seconds, Size, Rate, WebUrl);

/// A glob over names.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern {
    text: String,
    /// Most patterns are plain names, and tokens bring theirs with every request.
    wildcard: Option<Arc<GlobMatcher>>,
}

impl Pattern {
    pub(crate) fn matches(&self, name: &str) -> bool {
        self.wildcard.as_ref().map_or(self.text == name, |glob| glob.is_match(name))
    }

    /// Every URI has a colon, and no tool's name has.
    pub(crate) fn may_be_for_uris(&self) -> bool {
        self.text.contains(':') || self.text.starts_with('*')
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.len() > MAX_GLOB_BYTES {
            return Err(format!(
                "a pattern can be {MAX_GLOB_BYTES} bytes long at most; split it in two"
            ));
        }
        let glob = (!text.chars().all(is_name_character)).then(|| Glob::new(&text));
        let glob = glob.transpose().map_err(|error| error.to_string())?;
        Ok(Self { wildcard: glob.map(|glob| glob.compile_matcher().into()), text })
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim().to_owned().try_into()
    }
}

impl Serialize for Pattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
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
pub(crate) struct PathOr<T>(pub(super) T);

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

/// So many calls in a period, written as `"120/m"`. All of them may come at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Rate {
    pub(crate) calls: NonZeroU32,
    pub(crate) period: Duration,
}

impl Rate {
    /// How long one call takes to be earned back.
    pub(crate) fn cost(self) -> Duration {
        self.period / self.calls.get()
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (calls, period) = text.split_once('/')?;
            let one = if period.trim().starts_with(char::is_alphabetic) { "1 " } else { "" };
            let Seconds(period) = format!("{one}{}", period.trim()).parse().ok()?;
            Some(Self { calls: calls.trim().parse().ok()?, period })
        };
        parse().ok_or_else(|| {
            format!("{text:?} is not a rate; write one such as \"10/s\", \"120/m\" or \"1000/h\"")
        })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} calls in {}", self.calls, humantime::format_duration(self.period))
    }
}

/// An `http` or `https` URL, with the text that it was written as.
#[derive(Clone)]
pub(crate) struct WebUrl(pub(crate) Url, pub(crate) String);

impl FromStr for WebUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(|url| Self(url, text.to_owned()))
            .ok_or_else(|| "expected a URL that starts with https:// or http://".to_owned())
    }
}

/// A string, or a list of strings that is not empty.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub(crate) struct OneOrMore(pub(crate) Vec<String>);

impl TryFrom<serde_json::Value> for OneOrMore {
    type Error = &'static str;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        let list = if value.is_array() { value } else { vec![value].into() };
        let texts =
            serde_json::from_value(list).ok().filter(|texts: &Vec<String>| !texts.is_empty());
        texts.map(Self).ok_or("expected text in quotes, or a list of one or more")
    }
}

#[cfg(test)]
mod tests;
