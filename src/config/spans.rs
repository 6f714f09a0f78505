//! Where settings are written.
//!
//! These are kept beside the values, so that a setting that has only moved is still equal to its
//! former self, and costs no scan and no fork server.

use std::ops::Range;
use std::path::{Path, PathBuf};

use toml::Spanned;

use super::paths::Place;
use crate::model::Python;

/// Bytes of the config's text. It is empty for a default, a flag or a stock role's setting.
pub(crate) type Span = Range<usize>;

pub(crate) struct ConfigSpans {
    pub(crate) sandbox: Span,
    pub(crate) audit_path: Span,
    pub(crate) first_issuer: Span,
}

#[derive(Debug, Default)]
pub(crate) struct RoleSpans {
    /// Where its table starts.
    pub(crate) table: Span,
    pub(crate) level: Span,
    pub(crate) approvers: Span,
    pub(crate) folders: Vec<Spanned<Place>>,
    pub(crate) commands: Vec<Spanned<Place>>,
    /// The entries of `read` and of `path`.
    pub(crate) read: Vec<Spanned<Place>>,
    pub(crate) write: Vec<Spanned<Place>>,
    /// The first pattern of `hide`.
    pub(crate) hide: Span,
    pub(super) pythons: Vec<Spanned<PathBuf>>,
}

impl RoleSpans {
    pub(crate) fn of_folder(&self, path: &Path) -> Span {
        first(&self.folders, |place| matches!(place, Place::Fixed(it) if it == path))
    }

    pub(crate) fn of_commands(&self, place: &Place) -> Span {
        first(&self.commands, |it| it == place)
    }

    pub(crate) fn of_python(&self, python: &Python) -> Span {
        first(&self.pythons, |program| *program == python.program)
    }
}

fn first<T>(entries: &[Spanned<T>], is_wanted: impl Fn(&T) -> bool) -> Span {
    entries.iter().find(|entry| is_wanted(entry.get_ref())).map(Spanned::span).unwrap_or_default()
}
