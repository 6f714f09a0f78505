//! Reads a file of `NAME=value` lines.
//!
//! The dotenv libraries expand `$NAME`, which mangles passwords and would let a file read the
//! gateway's own secrets. Here a value is only ever its own text.

use std::path::Path;

use bytesize::ByteSize;

use super::source::line_of;
use crate::model::Variables;
use crate::sys::files::Patience;
use crate::sys::text::start_of;

pub(crate) const MAX_SIZE: ByteSize = ByteSize::mib(1);
/// Room for a private key.
const MAX_QUOTED_BYTES: usize = 16 << 10;

/// An error gives the line's number but not its text, which may be a secret.
pub(super) fn read(path: &Path, patience: Patience) -> Result<Variables, String> {
    let shown = path.display();
    let text = patience
        .read_text(path, MAX_SIZE)
        .map_err(|error| format!("cannot read the env file {shown}: {error}"))?;
    parse(&text).map_err(|(line, why)| format!("{shown}:{line}: {why}"))
}

/// Whatever can be made of another program's file, whose lines may follow other rules.
pub(crate) fn assignments(text: &str) -> Vec<(String, String)> {
    let line_starts = [0].into_iter().chain(text.match_indices(['\n', '\r']).map(|it| it.0 + 1));
    let at = |start: usize| {
        let rest = text[start..].trim_start_matches([' ', '\t', '#']);
        let line = first_line(rest).0;
        let (name, plain) = line.split_once('=')?;
        // A quoted value may go on over several lines.
        let near = start_of(rest, line.len() + MAX_QUOTED_BYTES);
        Some(match assignment(near) {
            Ok((name, value, _)) => (name.to_owned(), value.replace("\r\n", "\n")),
            Err(_) => (name.to_owned(), plain.trim().trim_matches(['"', '\'']).to_owned()),
        })
    };
    line_starts.filter_map(at).collect()
}

fn parse(text: &str) -> Result<Variables, (usize, &'static str)> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut variables = Variables::default();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        rest = if rest.starts_with('#') {
            first_line(rest).1
        } else {
            let at_this_line = |why| (line_of(&text, text.len() - rest.len()), why);
            let (name, value, after) = assignment(rest).map_err(at_this_line)?;
            variables.set(name, value);
            after
        }
        .trim_start();
    }
    Ok(variables)
}

/// A name, its value, and the text that follows.
fn assignment(text: &str) -> Result<(&str, String, &str), &'static str> {
    const NOT_ASSIGNMENT: &str = "expected NAME=value";
    let (name, rest) =
        text.strip_prefix("export ").unwrap_or(text).split_once('=').ok_or(NOT_ASSIGNMENT)?;
    let name = name.trim_matches([' ', '\t']);
    if name.is_empty() || name.contains(|c: char| c.is_whitespace() || c.is_control()) {
        return Err(NOT_ASSIGNMENT);
    }
    let (value, after) = match rest.trim_start_matches([' ', '\t']).split_at_checked(1) {
        Some((quote @ ("'" | "\""), inside)) => quoted(inside, quote)?,
        _ => {
            let (line, after) = first_line(rest);
            let comment = [" #", "\t#"].iter().filter_map(|mark| line.find(mark)).min();
            (line[..comment.unwrap_or(line.len())].trim().to_owned(), after)
        }
    };
    if value.contains('\0') {
        return Err("a value cannot hold a NUL character");
    }
    Ok((name, value, after))
}

/// Double quotes know `\n`, `\"` and `\\`; any other backslash is kept, as in a Windows path.
fn quoted<'a>(inside: &'a str, quote: &str) -> Result<(String, &'a str), &'static str> {
    let mut value = String::new();
    let mut characters = inside.chars();
    while !characters.as_str().starts_with(quote) {
        let character =
            characters.next().ok_or("the quote that opens this value is never closed")?;
        let escaped = match (quote, character, characters.clone().next()) {
            ("\"", '\\', Some('n')) => Some('\n'),
            ("\"", '\\', Some(plain @ ('"' | '\\'))) => Some(plain),
            _ => None,
        };
        if escaped.is_some() {
            characters.next();
        }
        value.push(escaped.unwrap_or(character));
    }
    let (trailing, after) = first_line(&characters.as_str()[quote.len()..]);
    match trailing.trim().chars().next() {
        None | Some('#') => Ok((value, after)),
        Some(_) => Err("text follows the closing quote; put the whole value in one pair of quotes"),
    }
}

fn first_line(text: &str) -> (&str, &str) {
    text.split_once(['\n', '\r']).unwrap_or((text, ""))
}

#[cfg(test)]
mod tests;
