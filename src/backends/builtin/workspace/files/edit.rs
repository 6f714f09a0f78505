//! `edit_file` and `apply_edits`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use memchr::memchr_iter;
use serde::Deserialize;
use serde_json::Value;

use super::change::{Rewrite, Turn};
use super::near_miss::{differs_only_in_spacing, nearest_lines};
use super::replace::{lf, may_split_a_character, occurrences, overlaps_another, splice};
use super::text::Text;
use crate::backends::builtin::workspace::answer::BoundedText;
use crate::backends::builtin::workspace::call::{Context, Outcome, parse};
use crate::backends::builtin::workspace::worktree::Worktree;
use crate::executor::native::Excerpt;
use crate::model::Version;
use crate::sys::files::take_at_most;
use crate::sys::paths::with_slashes;
use crate::sys::text::some_of;

pub(super) const MAX_EDITED: ByteSize = ByteSize::mib(16);
/// For all files of one call, and for each after its edits.
const MAX_TOGETHER: ByteSize = ByteSize::mib(64);
const MAX_EDITS: usize = 1000;
/// For each file, how many lines an answer quotes, and how many places it names.
const MAX_QUOTED: usize = 20;
const MAX_NAMED: usize = 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FirstOnly {
    path: String,
    old_text: String,
    new_text: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Batch {
    edits: Vec<Edit>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    path: String,
    old_text: String,
    new_text: String,
    all: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    First,
    Only,
    All,
}

/// A file with the edits so far, none of which is stored yet.
struct Edited<'a> {
    path: &'a Path,
    stored: Vec<u8>,
    text: Text,
    changed: Vec<Range<usize>>,
    /// Whether answers may quote it. Under version 1, the right to edit shows no text.
    is_quotable: bool,
    is_masked: bool,
}

pub(crate) fn edit_file(arguments: Value, context: &Context) -> Result<Excerpt, Excerpt> {
    let FirstOnly { path, old_text, new_text } = parse(arguments)?;
    let mut turn = Turn::take(context)?;
    let path = turn.worktree.resolve_for_writing(&path)?;
    turn.extend_to([&*path].into_iter())?;
    let mut file = Edited::open(&turn.worktree, &path, context.version >= Version::Two, context)?;
    let mut answer = BoundedText::new(context);
    let count = match file.apply([&old_text, &new_text], Reach::First) {
        Ok(count) => count,
        Err(refusal) => return Err(file.explain(refusal, "", answer)),
    };
    store(&turn, [&file])?;
    answer.push(&match count {
        1 => format!("Replaced the only occurrence in {}", path.display()),
        _ => format!("Replaced the first of {count} occurrences in {}", path.display()),
    });
    if file.is_quotable {
        answer.push(&format!(", at {}:\n", file.places(&file.changed)));
        file.quote(file.changed_lines(), &mut answer);
    }
    Ok(answer.finish("", "the edit was made"))
}

pub(crate) fn apply_edits(arguments: Value, context: &Context) -> Result<Excerpt, Excerpt> {
    let Batch { edits } = parse(arguments)?;
    if !(1..=MAX_EDITS).contains(&edits.len()) {
        return Err(format!("`edits` must list from 1 to {MAX_EDITS} edits").into());
    }
    let about = |at: usize| format!("No file was changed. Edit {} of {}: ", at + 1, edits.len());
    let mut turn = Turn::take(context)?;
    let resolve = |(at, edit): (usize, &Edit)| {
        turn.worktree.resolve_for_writing(&edit.path).map_err(|why| about(at) + &why)
    };
    let paths = edits.iter().enumerate().map(resolve).collect::<Outcome<Vec<_>>>()?;
    turn.extend_to(paths.iter().map(PathBuf::as_path))?;

    let (mut files, mut answer) = (BTreeMap::new(), BoundedText::new(context));
    for (at, (edit, path)) in edits.iter().zip(&paths).enumerate() {
        let open =
            || Edited::open(&turn.worktree, path, true, context).map_err(|why| about(at) + &why);
        let mut file = files.remove(path).map_or_else(open, Ok)?;
        let reach = if edit.all == Some(true) { Reach::All } else { Reach::Only };
        if let Err(refusal) = file.apply([&edit.old_text, &edit.new_text], reach) {
            return Err(file.explain(refusal, &about(at), answer));
        }
        files.insert(path, file);
        if files.values().map(|it| it.text.bytes.len() as u64).sum::<u64>() > MAX_TOGETHER.0 {
            return Err(
                format!("{}the files pass {MAX_TOGETHER}; split the call", about(at)).into()
            );
        }
    }
    store(&turn, files.values())?;

    let count: usize = files.values().map(|file| file.changed.len()).sum();
    answer.push(&format!("Made {count} replacement(s) in {} file(s).\n", files.len()));
    for file in files.values() {
        answer.push(&format!("{}, at {}:\n", with_slashes(file.path), file.places(&file.changed)));
        file.quote(file.changed_lines(), &mut answer);
    }
    Ok(answer.finish("", "every edit was made; git_diff shows them"))
}

fn store<'a>(turn: &Turn, files: impl IntoIterator<Item = &'a Edited<'a>>) -> Outcome<()> {
    let encoded: Vec<_> = files.into_iter().map(|file| (file, file.text.encode())).collect();
    let rewrites = encoded.iter().filter(|(file, content)| file.stored != *content);
    let rewrites = rewrites.map(|(file, content)| Rewrite {
        path: file.path,
        content,
        before: Some(&file.stored),
    });
    turn.rewrite(&rewrites.collect::<Vec<_>>())
}

/// Why an edit cannot be made, and the lines that show it.
struct Refusal(String, Range<usize>);

impl<'a> Edited<'a> {
    fn open(
        worktree: &Worktree,
        path: &'a Path,
        is_quotable: bool,
        context: &Context,
    ) -> Outcome<Self> {
        let failed = |error| worktree.failure("edit", path, &error);
        let stored = worktree.open_file(path).and_then(|file| take_at_most(file, MAX_EDITED));
        let stored = stored.map_err(failed)?;
        let text = Text::decode(&stored).map_err(failed)?;
        Ok(Self {
            path,
            stored,
            text,
            changed: Vec::new(),
            is_quotable,
            is_masked: context.is_masked,
        })
    }

    /// Gives the number of occurrences, replaced or not.
    fn apply(&mut self, [old, new]: [&str; 2], reach: Reach) -> Result<usize, Refusal> {
        let refuse = |why: String| Err(Refusal(why, 0..0));
        let name = self.path.display();
        if old.is_empty() {
            return refuse("`old_text` is empty; write_file replaces a whole file".into());
        }
        let unmasked = [old, new]
            .into_iter()
            .filter(|_| self.is_masked)
            .try_for_each(|it| self.text.refuse_masks(it));
        if let Err(why) = unmasked.and(self.text.admit(new)) {
            return refuse(format!("cannot edit {name}: {why}"));
        }
        let found = occurrences(&self.text, old);
        let chosen = match (&found[..], reach) {
            ([], _) => return Err(self.miss(old, new)),
            ([only], Reach::Only) if !overlaps_another(&self.text, only) => &found[..],
            (_, Reach::Only) => {
                return refuse(format!(
                    "`old_text` is in {name} more than once, at {}; add the lines around the one \
                     that is meant, or set `all`",
                    self.places(&found)
                ));
            }
            (_, Reach::First) => &found[..1],
            (_, Reach::All) => &found[..],
        };
        if chosen.iter().any(|it| may_split_a_character(&self.text, it)) {
            return refuse(format!(
                "{name} is not UTF-8, and `old_text` may start in the middle of one of its \
                 characters; start it elsewhere, or have the user convert the file"
            ));
        }
        if chosen.len().saturating_mul(new.len()) as u64 > MAX_TOGETHER.0 {
            return refuse(format!("{name} would grow past {MAX_TOGETHER}, the limit"));
        }
        splice(&mut self.text, chosen, [old, new], &mut self.changed);
        Ok(found.len())
    }

    fn miss(&self, old: &str, new: &str) -> Refusal {
        let mut why = format!("`old_text` is not in {}", self.path.display());
        if !self.changed.is_empty() {
            why += " as the edits before it leave it";
        }
        let text = lf(&String::from_utf8_lossy(&self.text.bytes));
        let nearest = self.is_quotable.then(|| nearest_lines(&text, old)).flatten();
        why += match &nearest {
            None => "; read the file and copy the text exactly",
            Some(_) if differs_only_in_spacing(&text, old) => {
                ". Only its spaces, tabs or line breaks differ. The nearest text:\n"
            }
            Some(_) if !new.trim().is_empty() && text.contains(&lf(new)) => {
                ", but `new_text` is, so the edit may have been made. The nearest text:\n"
            }
            Some(_) => "; copy it exactly, without line numbers. The nearest text:\n",
        };
        Refusal(why, nearest.unwrap_or_default())
    }

    fn explain(
        &self,
        Refusal(why, lines): Refusal,
        about: &str,
        mut answer: BoundedText,
    ) -> Excerpt {
        answer.push(&format!("{about}{why}"));
        self.quote(lines.collect(), &mut answer);
        answer.finish("", "read_file shows the rest")
    }

    /// Counted from 0, the first and the last line of each place.
    fn lines_of(&self, places: &[Range<usize>]) -> BTreeSet<(usize, usize)> {
        let ends: Vec<_> = memchr_iter(b'\n', &self.text.bytes).collect();
        let line = |at: usize| ends.partition_point(|&end| end < at);
        places.iter().map(|it| (line(it.start), line(it.end.max(it.start + 1) - 1))).collect()
    }

    fn changed_lines(&self) -> BTreeSet<usize> {
        let places = self.lines_of(&self.changed).into_iter().take(MAX_QUOTED + 1);
        places.flat_map(|(first, last)| (first..=last).take(MAX_QUOTED + 1)).collect()
    }

    /// As in "lines 3, 10-12".
    fn places(&self, places: &[Range<usize>]) -> String {
        let lines = self.lines_of(places);
        let named = lines.iter().map(|&(first, last)| match first == last {
            true => format!("{}", first + 1),
            false => format!("{}-{}", first + 1, last + 1),
        });
        let named = some_of(named, MAX_NAMED);
        format!("{} {named}", if named.contains([',', '-']) { "lines" } else { "line" })
    }

    fn quote(&self, wanted: BTreeSet<usize>, answer: &mut BoundedText) {
        let text = String::from_utf8_lossy(&self.text.bytes);
        let lines = text.lines().enumerate().filter(|(number, _)| wanted.contains(number));
        for (number, line) in lines.take(MAX_QUOTED) {
            answer.push_line(&format!("{:>6}\t", number + 1), line);
        }
        if wanted.len() > MAX_QUOTED {
            answer.push("[and more]\n");
        }
    }
}
