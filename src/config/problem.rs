//! What is wrong with a config, and where.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// Every problem that was found, a line each.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
pub(crate) struct Problems(pub(crate) Vec<Problem>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Problem {
    /// `None` when there is no text to point into, and the message names the file itself.
    pub(crate) path: Option<PathBuf>,
    pub(crate) line: Option<usize>,
    pub(crate) message: String,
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

impl Problems {
    pub(super) fn one(message: impl fmt::Display) -> Self {
        Self(vec![Problem { path: None, line: None, message: message.to_string() }])
    }
}

/// Collects problems against the text of one file.
pub(super) struct Report<'a> {
    path: &'a Path,
    pub(super) text: &'a str,
    found: Vec<(Option<usize>, String)>,
}

impl<'a> Report<'a> {
    pub(super) fn new(path: &'a Path, text: &'a str) -> Self {
        Self { path, text, found: Vec::new() }
    }

    pub(super) fn add(
        &mut self,
        span: impl Into<Option<Range<usize>>>,
        message: impl fmt::Display,
    ) {
        let line = span.into().map(|span| line_of(self.text, span.start));
        self.found.push((line, message.to_string()));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    pub(super) fn finish<T>(mut self, value: T) -> Result<T, Problems> {
        if self.is_empty() {
            return Ok(value);
        }
        // An inherited key is checked once for each role that has it.
        self.found.sort();
        self.found.dedup();
        let describe = |(line, message)| Problem { path: Some(self.path.into()), line, message };
        Err(Problems(self.found.into_iter().map(describe).collect()))
    }
}

pub(super) fn line_of(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}
