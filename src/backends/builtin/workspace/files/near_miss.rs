//! Finds the lines that an edit most likely meant.

use std::collections::HashSet;
use std::ops::Range;

/// The lines of the edit that are compared, and how much of each.
const MAX_LINES: usize = 12;
const MAX_LINE_CHARS: usize = 200;
/// Lines of the file times lines of the edit.
const MAX_COMPARISONS: usize = 400_000;
/// Below this, showing the lines would mislead.
const LEAST_LIKENESS: f64 = 0.5;

type Pairs = HashSet<[char; 2]>;

/// Counted from 0. `None` if nothing is like it.
pub(super) fn nearest_lines(text: &str, old: &str) -> Option<Range<usize>> {
    let wanted: Vec<_> = old.trim().lines().take(MAX_LINES).map(pairs).collect();
    let whole: usize = wanted.iter().map(HashSet::len).sum();
    // For each first line: the pairs that the edit shares with the lines from there, and theirs.
    let mut scores = Vec::new();
    for (number, line) in text.lines().take(MAX_COMPARISONS / wanted.len().max(1)).enumerate() {
        let line = pairs(line);
        scores.push((0, 0));
        for (below, wanted) in wanted.iter().enumerate().take(number + 1) {
            let (shared, theirs) = &mut scores[number - below];
            *shared += wanted.intersection(&line).count();
            *theirs += line.len();
        }
    }
    // An edit may be a small part of its line, so a line's other text counts for little.
    let likeness = |&(shared, theirs): &(usize, usize)| {
        shared as f64 / (whole.max(1) as f64 + 0.1 * (theirs - shared) as f64)
    };
    let ranked = scores.iter().map(likeness).enumerate().rev();
    let (first, best) = ranked.max_by(|one, other| one.1.total_cmp(&other.1))?;
    (best >= LEAST_LIKENESS).then(|| first..first + old.trim().lines().count())
}

pub(super) fn differs_only_in_spacing(text: &str, old: &str) -> bool {
    let [text, old] = [text, old].map(|it| it.split_whitespace().collect::<String>());
    !old.is_empty() && text.contains(&old)
}

fn pairs(line: &str) -> Pairs {
    let letters: Vec<_> = line.trim().chars().take(MAX_LINE_CHARS).chain(['\n']).collect();
    letters.array_windows().copied().collect()
}
