//! What is wrong with a config, and where.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use super::source::{Snippet, Source};
use super::spans::Span;
use crate::model::names::TenantName;

/// Every problem that was found, each above its line of the file.
#[derive(Debug, Clone, Default, thiserror::Error)]
pub(crate) struct Problems(pub(crate) Vec<Problem>);

/// It prints without its snippet, as a log wants it.
#[derive(Debug, Clone)]
pub(crate) struct Problem {
    /// `None` when there is no text to point into, and the message names the file itself.
    pub(crate) path: Option<PathBuf>,
    pub(crate) line: Option<usize>,
    pub(crate) message: String,
    pub(crate) snippet: Option<Snippet>,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.path {
            let line = self.line.map_or(String::new(), |line| format!(":{line}"));
            write!(f, "{}{line}: ", path.display())?;
        }
        f.write_str(&self.message)
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, problem) in self.0.iter().enumerate() {
            write!(f, "{}{problem}", if index == 0 { "" } else { "\n" })?;
            problem.snippet.iter().try_for_each(|snippet| write!(f, "\n{snippet}"))?;
        }
        Ok(())
    }
}

impl Problems {
    pub(crate) fn one(message: impl fmt::Display) -> Self {
        Problem { path: None, line: None, message: message.to_string(), snippet: None }.into()
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

/// In the order of the file, and each once: an inherited key is checked for each role that has it.
impl FromIterator<Problem> for Problems {
    fn from_iter<I: IntoIterator<Item = Problem>>(problems: I) -> Self {
        let mut distinct = BTreeMap::new();
        for problem in problems {
            distinct.entry((problem.line, problem.message.clone())).or_insert(problem);
        }
        Self(distinct.into_values().collect())
    }
}

/// Collects problems against the text of one file.
pub(super) struct Report<'a> {
    path: &'a Path,
    pub(super) source: Source,
    /// Whose the next problems are. `None` stands for the whole file.
    pub(super) tenant: Option<TenantName>,
    found: BTreeMap<Option<TenantName>, Vec<Problem>>,
}

impl<'a> Report<'a> {
    pub(super) fn new(path: &'a Path, text: &str) -> Self {
        Self { path, source: Source::new(text), tenant: None, found: BTreeMap::new() }
    }

    pub(super) fn add(&mut self, span: impl Into<Option<Span>>, message: impl fmt::Display) {
        let span = span.into();
        self.found.entry(self.tenant.clone()).or_default().push(Problem {
            path: Some(self.path.into()),
            line: span.as_ref().map(|span| self.source.line(span)),
            message: message.to_string(),
            snippet: span.map(|span| self.source.snippet(&span)),
        });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// Takes out each tenant's problems, unless the file as a whole has one too.
    pub(super) fn take_if_only_of_tenants(&mut self) -> BTreeMap<TenantName, Problems> {
        if self.found.contains_key(&None) {
            return BTreeMap::new();
        }
        let found = std::mem::take(&mut self.found).into_iter();
        found.filter_map(|(tenant, found)| Some((tenant?, Problems::from_iter(found)))).collect()
    }

    pub(super) fn finish<T>(self, value: T) -> Result<T, Problems> {
        if self.is_empty() { Ok(value) } else { Err(self.found.into_values().flatten().collect()) }
    }
}
