//! Reads a file of `NAME=value` lines.

use std::path::Path;

use bytesize::ByteSize;

use super::problem::line_of;
use crate::executor::Variables;
use crate::files;

const MAX_SIZE: ByteSize = ByteSize::mib(1);

pub(super) fn read(path: &Path) -> Result<Variables, String> {
    let shown = path.display();
    let text = files::read_text(path, MAX_SIZE)
        .map_err(|error| format!("cannot read the env file {shown}: {error}"))?;
    let mut variables = Variables::default();
    for entry in dotenvy::from_read_iter(text.as_bytes()) {
        // The library's message would quote the line, secret and all.
        let (name, value) = entry.map_err(|error| {
            let line = match &error {
                dotenvy::Error::LineParse(bad, _) => text.find(bad.trim()),
                _ => None,
            };
            let line = line.map_or(String::new(), |offset| format!(":{}", line_of(&text, offset)));
            format!("{shown}{line} is not NAME=value; put a value with spaces in single quotes")
        })?;
        variables.set(name, value);
    }
    Ok(variables)
}
