//! Input from a file or standard input, and output to a file or standard output.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, ensure};
use bytesize::ByteSize;

use super::output::print;
use crate::sys::files::{self, Patience};
use crate::sys::paths::real_path;

pub(super) fn read(path: &Path, limit: ByteSize) -> anyhow::Result<String> {
    if path == Path::new("-") {
        return files::take_at_most(io::stdin(), limit)
            .and_then(files::text)
            .context("cannot read standard input");
    }
    Patience::WhileWritten
        .read_text(path, limit)
        .with_context(|| format!("cannot read {}", path.display()))
}

/// Delivers `text`, which was generated from `input` and has this many `tools`.
pub(super) fn write(
    text: &str,
    tools: usize,
    input: &Path,
    output: Option<&Path>,
) -> anyhow::Result<()> {
    let Some(output) = output else { return Ok(print(text.trim_end_matches('\n'))?) };
    let shown = output.display();
    ensure!(
        real_path(output) != real_path(input) || !input.is_file(),
        "{shown} is the input, and would be lost; give --output another file"
    );
    fs::write(output, text).with_context(|| format!("cannot write {shown}"))?;
    Ok(print(format_args!("wrote {shown} with {tools} tool(s)"))?)
}
