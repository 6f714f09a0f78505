//! What a request names, as a role's patterns see it.

use toml::Spanned;

use super::Denial;
use crate::config::Pattern;
use crate::model::Offer;
use crate::model::uri::PlainUri;

pub(crate) struct Name<'a> {
    text: &'a str,
    /// Where it is a resource's.
    pub(super) uri: Option<PlainUri>,
}

impl<'a> Name<'a> {
    pub(crate) fn of(offer: Offer, text: &'a str) -> Result<Self, Denial> {
        let uri = (offer == Offer::Resource).then(|| PlainUri::of(text).ok_or(Denial::Misleading));
        Ok(Self { text, uri: uri.transpose()? })
    }

    /// For a pattern that restricts.
    pub(crate) fn may_match(&self, pattern: &Pattern) -> bool {
        let reads_so = |uri: &PlainUri| {
            uri.readings().any(|it| pattern.matches(it)) || uri.may_be_in(pattern.as_str())
        };
        pattern.matches(self.text) || self.uri.as_ref().is_some_and(reads_so)
    }

    /// For a pattern that grants.
    pub(super) fn surely_matches(&self, pattern: &Pattern) -> bool {
        match &self.uri {
            Some(uri) => uri.is_surely_in(pattern.as_str()),
            None => pattern.matches(self.text),
        }
    }

    pub(crate) fn first_in<'p>(
        &self,
        patterns: &'p [Spanned<Pattern>],
    ) -> Option<&'p Spanned<Pattern>> {
        patterns.iter().find(|pattern| self.may_match(pattern.get_ref()))
    }
}
