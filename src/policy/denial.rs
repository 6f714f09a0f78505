//! Why a call does not run.

use std::ops::Range;

use toml::Spanned;

use crate::config::{Pattern, Rule};
use crate::model::Offer;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Denial {
    #[error("no source of the role offers it")]
    Absent,
    #[error("no pattern in `tools` matches it")]
    NotListed(Range<usize>),
    #[error("no pattern in `{}s` matches it", .0.as_str())]
    NotNamed(Offer),
    #[error("the role has `read_only_tools`, and it is not marked read-only")]
    NotReadOnly(Range<usize>),
    #[error("a server could read its URI as another")]
    Misleading,
    #[error("it matches `{}` in `deny`", .0.get_ref().as_str())]
    Denied(Spanned<Pattern>),
    #[error("the token's `tools` leaves it out")]
    OutsideToken,
    #[error("the arguments do not fit its input schema: {0}. Correct them and call again.")]
    BadArguments(String),
    #[error("its own input schema is invalid ({0}). Fix the tool, or set `validate = false`.")]
    BadSchema(String),
    #[error("the role binds its argument `{argument}` to {{{fact}}}, which this caller lacks. Set SA_{}.", fact.to_uppercase())]
    Unbound { argument: String, fact: String },
    #[error("{}", broken(rule, *error))]
    BrokenRule { rule: Box<Rule>, error: Option<&'static str> },
    #[error(
        "it, or the role, changed while the call waited, and it now needs a new approval. Call it again."
    )]
    ApprovalOutdated,
}

impl Denial {
    /// Whether the caller must not learn more than that there is no such tool.
    pub(crate) fn is_hidden(&self) -> bool {
        matches!(
            self,
            Self::Absent
                | Self::NotListed(_)
                | Self::NotNamed(_)
                | Self::NotReadOnly(_)
                | Self::Misleading
                | Self::Denied(_)
                | Self::OutsideToken
        )
    }

    /// The key of the config that is behind it.
    pub(crate) fn key(&self) -> Option<&'static str> {
        Some(match self {
            Self::NotListed(_) => "tools",
            Self::NotNamed(Offer::Prompt) => "prompts",
            Self::NotNamed(_) => "resources",
            Self::NotReadOnly(_) => "read_only_tools",
            Self::Denied(_) => "deny",
            Self::BadArguments(_) | Self::BadSchema(_) => "validate",
            Self::Unbound { .. } => "bind",
            Self::BrokenRule { .. } => "rules",
            Self::ApprovalOutdated => "approve",
            Self::Absent | Self::Misleading | Self::OutsideToken => return None,
        })
    }

    /// Where in the config the reason is written.
    pub(crate) fn span(&self) -> Option<Range<usize>> {
        match self {
            Self::NotListed(key) | Self::NotReadOnly(key) => Some(key.clone()),
            Self::Denied(pattern) => Some(pattern.span()),
            Self::BrokenRule { rule, .. } => Some(rule.require.span()),
            _ => None,
        }
    }
}

fn broken(rule: &Rule, error: Option<&str>) -> String {
    let message = rule
        .message
        .clone()
        .unwrap_or_else(|| format!("a rule of this role requires `{}`.", rule.require));
    match error {
        Some(why) => format!("{message} (The rule could not be evaluated: {why}.)"),
        None => message,
    }
}
