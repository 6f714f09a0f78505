//! A config's text, and the way to show a place in it without showing a secret.

mod secrets;
mod snippet;

use toml::de::DeTable;

pub(crate) use self::snippet::Snippet;
use super::spans::Span;

#[derive(Clone)]
pub(super) struct Source {
    text: String,
    /// In order. `None` until the text has parsed, and then nearly all of it counts as one.
    secrets: Option<Vec<Span>>,
}

impl Source {
    pub(super) fn new(text: &str) -> Self {
        Self { text: text.to_owned(), secrets: None }
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    /// `document` is what the text parsed to.
    pub(super) fn find_secrets(&mut self, document: &DeTable<'_>) {
        self.secrets = Some(secrets::in_document(&self.text, document));
    }

    pub(super) fn line(&self, span: &Span) -> usize {
        line_of(&self.text, span.start)
    }

    /// The line on which `span` starts.
    pub(super) fn snippet(&self, span: &Span) -> Snippet {
        let at = self.text.floor_char_boundary(span.start);
        let start = self.text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let line = self.text[start..].lines().next().unwrap_or_default().trim_end();
        let within = |span: &Span| {
            let offset = |at: usize| line.floor_char_boundary(at.saturating_sub(start));
            offset(span.start)..offset(span.end)
        };
        let masked = match &self.secrets {
            Some(all) => all.iter().map(within).filter(|it| !it.is_empty()).collect(),
            None => Vec::from_iter(secrets::in_unparsed(line)),
        };
        Snippet::new(self.line(span), line, &masked, &within(span))
    }
}

pub(super) fn line_of(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}
