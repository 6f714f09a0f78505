//! What is wrong with a config, and where.

use std::fmt;
use std::ops::Range;
use std::path::Path;

/// Every problem that was found, a line each.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub(crate) struct Problems(Vec<String>);

impl Problems {
    pub(super) fn one(message: impl fmt::Display) -> Self {
        Self(vec![message.to_string()])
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
        let path = self.path.display();
        let describe = |(line, message)| match line {
            Some(line) => format!("{path}:{line}: {message}"),
            None => format!("{path}: {message}"),
        };
        Err(Problems(self.found.into_iter().map(describe).collect()))
    }
}

pub(super) fn line_of(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}
