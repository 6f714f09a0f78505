//! `search_files`.

use std::io;
use std::path::Path;
use std::sync::Arc;

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use ignore::{Walk, WalkBuilder};
use serde::Deserialize;
use serde_json::Value;

use super::answer::{Answer, with_note};
use super::call::{Context, Outcome, parse};
use super::worktree::{Worktree, require_regular};
use crate::sys::paths::with_slashes;

/// One line of a minified file must not fill the answer.
const MAX_SHOWN_BYTES: usize = 500;
const MAX_LINE_BYTES: usize = 16 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Search {
    pattern: String,
    path: Option<String>,
}

pub(super) fn search_files(arguments: Value, context: &Context) -> Outcome {
    let search: Search = parse(arguments)?;
    let matcher = RegexMatcherBuilder::new()
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .build(&search.pattern)
        .map_err(|error| format!("`pattern` is not a usable regular expression: {error}"))?;
    let worktree = Arc::new(Worktree::open(context)?);
    let start = worktree.resolve(&search.path.unwrap_or_default())?;
    (worktree.dir.metadata(&start))
        .and_then(|found| if found.is_dir() { Ok(()) } else { require_regular(&found) })
        .map_err(|error| worktree.failure("search", &start, &error))?;

    let mut searcher = SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(MAX_LINE_BYTES))
        .build();
    let mut answer = Answer::new(context);
    let mut skipped = 0;
    for entry in walk(&worktree, &start) {
        let searched = entry.map_err(io::Error::other).and_then(|entry| {
            match entry.path().strip_prefix(&worktree.root) {
                Ok(path) if entry.file_type().is_some_and(|kind| kind.is_file()) => {
                    search_file(&mut searcher, &matcher, &worktree, path, &mut answer)
                }
                _ => Ok(()),
            }
        });
        skipped += usize::from(searched.is_err());
        if answer.is_cut() {
            break;
        }
    }
    let text = answer.finish("[no matches]", "narrow `pattern` or `path`");
    Ok(match skipped {
        0 => text,
        _ => with_note(text, &format!("files or folders that could not be read: {skipped}")),
    })
}

/// Visits hidden files too, and follows no link.
fn walk(worktree: &Arc<Worktree>, start: &Path) -> Walk {
    let in_checkout = worktree.root.ancestors().any(|folder| folder.join(".git").exists());
    let mut walk = WalkBuilder::new(worktree.root.join(start).components().as_path());
    walk.hidden(false).ignore(false).git_global(false).require_git(in_checkout);
    let worktree = Arc::clone(worktree);
    walk.sort_by_file_name(Ord::cmp).filter_entry(move |entry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        entry
            .path()
            .strip_prefix(&worktree.root)
            .is_ok_and(|it| !worktree.leaves_out(it, is_folder))
    });
    walk.build()
}

fn search_file(
    searcher: &mut Searcher,
    matcher: &RegexMatcher,
    worktree: &Worktree,
    path: &Path,
    answer: &mut Answer,
) -> io::Result<()> {
    let show = sinks::Lossy(|number, line: &str| {
        let line = line.trim_end_matches(['\r', '\n']);
        let left_out = line.len() - line.floor_char_boundary(MAX_SHOWN_BYTES);
        let found = format!("{}:{number}:{line}", with_slashes(path));
        let ending = if left_out > 0 { " [line cut]\n" } else { "\n" };
        Ok(answer.push_start(&found, found.len() - left_out, ending))
    });
    searcher.search_reader(matcher, worktree.open_file(path)?, show)
}
