//! `read_file`.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use serde_json::Value;

use super::image;
use super::text::{BINARY, is_binary};
use crate::backends::builtin::workspace::answer::{BoundedText, with_note};
use crate::backends::builtin::workspace::call::{Context, Outcome, parse};
use crate::backends::builtin::workspace::worktree::Worktree;
use crate::executor::native::Excerpt;
use crate::model::Version;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Lines {
    path: String,
    offset: Option<u64>,
    limit: Option<u64>,
    line_numbers: Option<bool>,
}

pub(crate) fn read_file(arguments: Value, context: &Context) -> Outcome {
    let lines: Lines = parse(arguments)?;
    if lines.limit == Some(0) {
        return Err("`limit` must be at least 1; leave it out to read every line".into());
    }
    let worktree = Worktree::open(context)?;
    let path = worktree.resolve(&lines.path)?;
    let read = || {
        let mut file = BufReader::new(worktree.open_file(&path)?);
        match image::media_type(file.fill_buf()?).filter(|_| context.version >= Version::Two) {
            Some(media_type) => image::show(file, media_type),
            None => read_lines(file, &lines, context),
        }
    };
    read().map_err(|error| worktree.failure("read", &path, &error))
}

fn read_lines(file: impl Read, lines: &Lines, context: &Context) -> io::Result<Excerpt> {
    let mut file = DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(file);
    let mut start = Vec::new();
    file.by_ref().take(8 << 10).read_to_end(&mut start)?;
    if is_binary(&start) {
        return Err(io::Error::other(BINARY));
    }
    let mut file = BufReader::new(start.chain(file));
    let first = lines.offset.unwrap_or(1).max(1);
    for number in 1..first {
        file.skip_until(b'\n')?;
        if file.fill_buf()?.is_empty() {
            return Err(io::Error::other(format!("it ends at line {number}, before `offset`")));
        }
    }

    let mut answer = BoundedText::new(context);
    let mut next = first;
    let mut line = Vec::new();
    while !file.fill_buf()?.is_empty() {
        if Some(next - first) == lines.limit {
            let note = format!("more lines follow; continue with offset {next}");
            return Ok(with_note(answer.finish("", ""), &note));
        }
        line.clear();
        if lines.line_numbers == Some(true) {
            line.extend(format!("{next:>6}\t").bytes());
        }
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
