//! Names tools after their commands, so that a name outlasts edits elsewhere in the file.

use std::collections::HashSet;

use serde_json::Value;

use super::extraction::{Command, Step};
use super::invocation::{Invocation, parts};
use super::paths::file_name;
use super::words;
use crate::sys::digest::sha256;

const MAX_WORDS: usize = 4;
const MAX_PLAIN_CHARS: usize = 40;
const MAX_CHARS: usize = 64;
/// The last is for commands whose first six digits are the same too.
const DIGEST_DIGITS: [usize; 2] = [6, MAX_CHARS - MAX_PLAIN_CHARS - 1];

/// The name that the first tool under this heading takes, if any.
pub(super) fn of_heading(heading: &str) -> Option<String> {
    let name = heading.trim_matches(|letter: char| !letter.is_alphanumeric());
    Some(name.to_lowercase().replace(' ', "_")).filter(|name| words::NAMING_HEADINGS.has(name))
}

/// Gives each command a name that is not `taken`. One that has a name already tries that first.
pub(super) fn assign(commands: &mut [Command], taken: &mut HashSet<String>) {
    let mut waiting: Vec<_> =
        commands.iter_mut().map(|one| (choices(one).into_iter(), one)).collect();
    waiting.sort_by(|(_, a), (_, b)| (a.text.len(), &a.text).cmp(&(b.text.len(), &b.text)));
    // In rounds, so that nobody's second choice displaces a first.
    while !waiting.is_empty() {
        waiting.retain_mut(|(choices, command)| {
            choices.next().is_some_and(|name| {
                command.name.clone_from(&name);
                !taken.insert(name)
            })
        });
    }
}

fn choices(command: &Command) -> Vec<String> {
    let steps = &command.steps;
    let calls: Vec<_> = steps.iter().map(|step| Invocation::of(&step.argv)).collect();
    let subjects = calls.iter().flat_map(Invocation::subject).map(|word| stem(word));
    let subject: Vec<_> = [file_name(&steps[0].cwd)].into_iter().chain(subjects).collect();
    let flags = calls.iter().flat_map(|call| call.flags.iter().map(|flag| file_name(flag)));
    let runners = calls.iter().flat_map(|call| call.runner().iter().copied());
    let variables = steps.iter().flat_map(|step| step.env.iter().map(|(name, _)| name.as_str()));

    let plain = snake_case(subject.iter().copied(), MAX_WORDS, MAX_PLAIN_CHARS);
    let flagged = snake_case(subject.iter().copied().chain(flags), usize::MAX, MAX_CHARS);
    let full = snake_case(runners.chain([&*flagged]).chain(variables), usize::MAX, MAX_CHARS);
    let digest = digest(steps);
    let hashed = DIGEST_DIGITS.map(|digits| format!("{plain}_{}", &digest[..digits]));
    let heading = Some(command.name.clone()).filter(|name| !name.is_empty());
    heading.into_iter().chain([plain, flagged, full]).chain(hashed).collect()
}

fn digest(steps: &[Step]) -> String {
    sha256(steps.iter().map(Step::to_json).collect::<Value>().to_string())
}

fn stem(path: &str) -> &str {
    let name = file_name(path);
    match name.rsplit_once('.') {
        Some((stem, extension)) if words::UNNAMED_EXTENSIONS.has(extension) => stem,
        _ => name,
    }
}

fn snake_case<'a>(texts: impl Iterator<Item = &'a str>, words: usize, chars: usize) -> String {
    let mut name = texts.flat_map(parts).take(words).collect::<Vec<_>>().join("_").to_lowercase();
    if name.is_empty() {
        name.push_str("command");
    } else if name.starts_with(|first: char| first.is_ascii_digit()) {
        name.insert_str(0, "cmd_");
    }
    name.truncate(chars);
    name.trim_end_matches('_').to_owned()
}
