//! `read_file` and `list_files`.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::answer::{Answer, with_note};
use super::call::{Context, Outcome, parse};
use super::worktree::Worktree;
use crate::executor::native::Excerpt;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Lines {
    path: String,
    offset: Option<u64>,
    limit: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listing {
    path: Option<String>,
}

pub(super) fn read_file(arguments: Value, context: &Context) -> Outcome {
    let lines: Lines = parse(arguments)?;
    if lines.limit == Some(0) {
        return Err("`limit` must be at least 1; leave it out to read every line".into());
    }
    let worktree = Worktree::open(context)?;
    let path = worktree.resolve(&lines.path)?;
    let file = worktree.open_file(&path);
    file.and_then(|file| read_lines(BufReader::new(file), &lines, context))
        .map_err(|error| worktree.failure("read", &path, &error))
}

fn read_lines(mut file: impl BufRead, lines: &Lines, context: &Context) -> io::Result<Excerpt> {
    let start = file.fill_buf()?;
    if start.contains(&0) {
        return Err(io::Error::other("it is a binary file"));
    }
    if start.starts_with(BYTE_ORDER_MARK) {
        file.consume(BYTE_ORDER_MARK.len());
    }
    let first = lines.offset.unwrap_or(1).max(1);
    for number in 1..first {
        file.skip_until(b'\n')?;
        if file.fill_buf()?.is_empty() {
            return Err(io::Error::other(format!("it ends at line {number}, before `offset`")));
        }
    }

    let mut answer = Answer::new(context);
    let mut next = first;
    let mut line = Vec::new();
    while !file.fill_buf()?.is_empty() {
        if Some(next - first) == lines.limit {
            let note = format!("more lines follow; continue with offset {next}");
            return Ok(with_note(answer.finish("", ""), &note));
        }
        line.clear();
        file.by_ref().take(context.max_read() as u64 + 1).read_until(b'\n', &mut line)?;
        if !answer.push(&String::from_utf8_lossy(&line)) {
            break;
        }
        next += 1;
    }
    let advice = if next == first {
        format!("line {first} alone is longer; continue with offset {}", first + 1)
    } else {
        format!("continue with offset {next}")
    };
    Ok(answer.finish("[the file is empty]", &advice))
}

pub(super) fn list_files(arguments: Value, context: &Context) -> Outcome {
    let listing: Listing = parse(arguments)?;
    let worktree = Worktree::open(context)?;
    let path = worktree.resolve(&listing.path.unwrap_or_default())?;
    let lines = first_names(&worktree, &path, context.max_output)
        .map_err(|error| worktree.failure("list", &path, &error))?;
    let mut answer = Answer::new(context);
    for line in lines {
        answer.push(&line);
    }
    Ok(answer.finish("[the folder is empty]", "the folder holds more"))
}

/// The lines that sort first, until they pass `limit` bytes.
fn first_names(worktree: &Worktree, folder: &Path, limit: usize) -> io::Result<BTreeSet<String>> {
    let mut lines = BTreeSet::new();
    let mut bytes = 0;
    if !worktree.dir.metadata(folder)?.is_dir() {
        return Err(io::Error::other("it is not a folder; read_file reads a file"));
    }
    for entry in worktree.dir.read_dir(folder)? {
        let entry = entry?;
        let is_folder = entry.file_type()?.is_dir();
        if worktree.leaves_out(&folder.join(entry.file_name()), is_folder) {
            continue;
        }
        let slash = if is_folder { "/" } else { "" };
        let line = format!("{}{slash}\n", entry.file_name().display());
        bytes += line.len();
        lines.insert(line);
        while let Some(last) = lines.last().map(String::len).filter(|last| bytes - last > limit) {
            bytes -= last;
            lines.pop_last();
        }
    }
    Ok(lines)
}
