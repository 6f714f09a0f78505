//! `search_files`.

use std::io;

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use serde::Deserialize;
use serde_json::Value;

use super::walk::Walk;
use crate::backends::builtin::workspace::answer::{BoundedText, with_note};
use crate::backends::builtin::workspace::call::{Context, Outcome, parse};
use crate::model::Version;
use crate::sys::paths::with_slashes;

const MAX_LINE_BYTES: usize = 16 << 20;
const MAX_CONTEXT: usize = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Search {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    context: Option<usize>,
    ignore_case: Option<bool>,
    multiline: Option<bool>,
    files_only: Option<bool>,
    offset: Option<usize>,
    limit: Option<usize>,
}

/// Writes what is found as grep does.
struct Report<'a> {
    search: &'a Search,
    answer: BoundedText,
    file: String,
    /// The number of the next match, from 1.
    next: usize,
    is_over_limit: bool,
    /// The lines since the last match, which are shown only around one that is.
    before: Vec<(u64, Vec<u8>)>,
    /// In this file: the last line that was shown, and the last that belongs to a shown match.
    last_shown: Option<u64>,
    shown_until: u64,
}

pub(crate) fn search_files(arguments: Value, context: &Context) -> Outcome {
    let search: Search = parse(arguments)?;
    if search.limit == Some(0) {
        return Err("`limit` must be at least 1; leave it out to see every match".into());
    }
    let matcher = search.matcher()?;
    let glob = search.glob.as_deref().filter(|it| !it.is_empty()).map(|it| ("glob", it));
    let mut walk = Walk::start(context, search.path.clone(), glob)?;
    let mut searcher = SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(MAX_LINE_BYTES))
        .multi_line(search.multiline == Some(true))
        .before_context(search.context())
        .after_context(search.context())
        .build();
    let (file, is_over_limit, before, last_shown, shown_until) = Default::default();
    let (search, answer) = (&search, BoundedText::new(context));
    let mut report =
        Report { search, answer, file, next: 1, is_over_limit, before, last_shown, shown_until };
    walk.visit(|worktree, path, kind| {
        if kind.is_file() {
            (report.file, report.last_shown, report.shown_until) = (with_slashes(path), None, 0);
            report.before.clear();
            searcher.search_reader(&matcher, worktree.open_file(path)?, &mut report)?;
        }
        Ok(!report.is_over_limit && !report.answer.is_cut())
    });
    let advice = match context.version {
        Version::One => "narrow `pattern` or `path`".to_owned(),
        Version::Two => format!(
            "narrow `pattern`, `path` or `glob`, or continue with offset {}",
            report.next.max(search.first() + 1)
        ),
    };
    let text = report.answer.finish("[no matches]", &advice);
    Ok(walk.finish(match report.is_over_limit {
        true => with_note(text, &format!("more matches follow; {advice}")),
        false => text,
    }))
}

impl Search {
    fn matcher(&self) -> Outcome<RegexMatcher> {
        let mut matcher = RegexMatcherBuilder::new();
        matcher.multi_line(true).crlf(true).case_insensitive(self.ignore_case == Some(true));
        match self.multiline {
            Some(true) => matcher.dot_matches_new_line(true).line_terminator(None),
            _ => matcher.line_terminator(Some(b'\n')),
        };
        let built = matcher.build(&self.pattern);
        built.map_err(|error| format!("`pattern` is not a usable regular expression: {error}"))
    }

    fn context(&self) -> usize {
        self.context.filter(|_| self.files_only != Some(true)).unwrap_or(0).min(MAX_CONTEXT)
    }

    fn first(&self) -> usize {
        self.offset.unwrap_or(1).clamp(1, usize::MAX - 1)
    }
}

impl Report<'_> {
    fn show(&mut self, number: u64, mark: char, line: &[u8]) -> bool {
        let is_apart = self.last_shown.replace(number).is_none_or(|last| last + 1 < number);
        if is_apart && self.search.context() > 0 && !self.answer.is_empty() {
            self.answer.push("--\n");
        }
        let line = String::from_utf8_lossy(line);
        let label = format!("{}{mark}{number}{mark}", self.file);
        self.answer.push_line(&label, line.trim_end_matches(['\r', '\n']))
    }
}

impl Sink for Report<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let wants_lines = self.search.files_only != Some(true);
        let before = std::mem::take(&mut self.before);
        let Some(shown) = self.next.checked_sub(self.search.first()) else {
            self.next += 1;
            return Ok(wants_lines);
        };
        self.is_over_limit = Some(shown) == self.search.limit;
        let first = found.line_number().unwrap_or_default();
        let fits = match wants_lines {
            _ if self.is_over_limit => false,
            true => {
                let reach = self.search.context() as u64;
                let mut near = before.iter().filter(|(number, _)| number + reach >= first);
                self.shown_until = first + found.lines().count() as u64 - 1 + reach;
                near.all(|(number, line)| self.show(*number, '-', line))
                    && found.lines().zip(first..).all(|(line, number)| self.show(number, ':', line))
            }
            false => self.answer.push(&format!("{}\n", self.file)),
        };
        self.next += usize::from(fits);
        Ok(fits && wants_lines)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext<'_>) -> io::Result<bool> {
        let number = line.line_number().unwrap_or_default();
        if number <= self.shown_until {
            return Ok(self.show(number, '-', line.bytes()));
        }
        self.before.push((number, line.bytes().to_owned()));
        Ok(true)
    }
}
