//! Names that were checked once, and are safe in a path, a URL or a log from then on.

use std::borrow::Borrow;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const MAX_LENGTH: usize = 64;

#[derive(Debug, thiserror::Error)]
#[error("{name:?} is not a valid {kind} name: use 1 to {MAX_LENGTH} {rule}")]
pub(crate) struct BadName {
    name: String,
    kind: &'static str,
    rule: &'static str,
}

macro_rules! name {
    ($type:ident, $kind:literal, $rule:expr, $may_start:expr) => {
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub(crate) struct $type(String);

        impl $type {
            pub(crate) fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $type {
            type Error = BadName;

            fn try_from(name: String) -> Result<Self, BadName> {
                let fits = name.len() <= MAX_LENGTH && name.starts_with($may_start);
                if fits && name.chars().all(is_name_character) {
                    Ok(Self(name))
                } else {
                    Err(BadName { name, kind: $kind, rule: $rule })
                }
            }
        }

        impl FromStr for $type {
            type Err = BadName;

            fn from_str(name: &str) -> Result<Self, BadName> {
                name.to_owned().try_into()
            }
        }

        impl Borrow<str> for $type {
            fn borrow(&self) -> &str {
                self.as_str()
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

const STRICT: &str = "ASCII letters, digits, `_` and `-`, starting with a letter or digit";

name!(RoleName, "role", STRICT, is_alphanumeric);
name!(TenantName, "tenant", STRICT, is_alphanumeric);
name!(ServerName, "server", STRICT, is_alphanumeric);
name!(StateName, "state", STRICT, is_alphanumeric);
name!(Namespace, "namespace", STRICT, is_alphanumeric);
name!(ToolName, "tool", "ASCII letters, digits, `_` and `-`", is_name_character);

/// The one role of drop-in mode.
impl Default for RoleName {
    fn default() -> Self {
        Self("default".to_owned())
    }
}

/// The one tenant of a config that lists none.
impl Default for TenantName {
    fn default() -> Self {
        Self("default".to_owned())
    }
}

impl Default for Namespace {
    fn default() -> Self {
        Self("default".to_owned())
    }
}

impl From<&RoleName> for StateName {
    fn from(role: &RoleName) -> Self {
        Self(role.0.clone())
    }
}

fn is_alphanumeric(character: char) -> bool {
    character.is_ascii_alphanumeric()
}

pub(crate) fn is_name_character(character: char) -> bool {
    is_alphanumeric(character) || matches!(character, '_' | '-')
}

/// "did you mean `x`?" for a close match, or else all the choices.
pub(crate) fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match nearest(typed, known.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => "there are none".to_owned(),
        None => format!("the choices are: {}", known.join(", ")),
    }
}

/// The closest match, if it is close.
pub(crate) fn nearest<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |name: &&str| strsim::jaro_winkler(&typed.to_lowercase(), &name.to_lowercase());
    known.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|it| likeness(it) > 0.8)
}
