//! The commands of an AGENTS.md, as tools.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::agentsmd::{self, Blank};
use crate::backends::{Action, Cause, Diagnostic, Loaded, Tool};
use crate::config::CommandsFile;
use crate::model::ToolDefinition;
use crate::model::object_schema;
use crate::sys::checkout::Checkout;
use crate::sys::digest::text_sha256;
use crate::sys::files;
use crate::sys::input::Input;
use crate::sys::os;
use crate::sys::paths::real_path;
use crate::sys::workload::{HEAVY_BYTES, release_memory_soon};

/// Each takes memory for as long as it is served, and no client takes so many tools.
const MAX_COMMANDS: usize = 1000;
/// The parser takes a few hundred bytes for each. The longest files of prose have far fewer.
const MAX_MARKS: usize = 250_000;
/// The characters that may begin or end something in Markdown.
const MARKS: &[u8] = b"\n\r!#&*+-<>[\\]_`|~";

/// `path` is where `file` is for this caller. Blocks.
pub(crate) fn load(file: &Arc<CommandsFile>, path: &Path) -> Loaded {
    let source = Input::now(path);
    let mut loaded = Loaded::from(source.clone());
    let text = match read(path) {
        Ok(text) => text,
        Err(error) => {
            loaded.retry_after = os::is_out_of_descriptors(&error).then_some(Duration::ZERO);
            return loaded.skipping(Diagnostic::new(
                Cause::NoCommands,
                path,
                format!("cannot be read: {error}"),
            ));
        }
    };
    if text.bytes().filter(|byte| MARKS.contains(byte)).nth(MAX_MARKS).is_some() {
        let reason = format!("has more than {MAX_MARKS} line breaks and Markdown marks, the limit");
        return loaded.skipping(Diagnostic::new(Cause::TooLarge, path, reason));
    }
    if text.len() > HEAVY_BYTES {
        release_memory_soon();
    }
    let document = agentsmd::parse(&text);
    let Some(extraction) = agentsmd::extract_at_most(MAX_COMMANDS, &document, &file.options) else {
        let reason = format!("mentions more than {MAX_COMMANDS} commands, the limit");
        return loaded.skipping(Diagnostic::new(Cause::TooLarge, path, reason));
    };
    let at = |line, cause, reason| Diagnostic::new(cause, path, reason).on_line(Some(line));
    let skipped = extraction.skipped.iter().map(|it| {
        at(it.line, Cause::SkippedCommand(it.reason), format!("{}: `{}`", it.reason, it.text))
    });
    loaded.diagnostics.extend(skipped);

    let digest = text_sha256(text.as_bytes());
    let no_arguments = Arc::new(schema(&[]));
    for command in extraction.commands {
        match format!("{}{}", file.prefix, command.name).parse() {
            Ok(name) => {
                let definition = ToolDefinition {
                    name,
                    description: command.description,
                    schema: match &command.blanks[..] {
                        [] => no_arguments.clone(),
                        blanks => schema(blanks).into(),
                    },
                    effect: None,
                    extras: None,
                };
                let action = Action::Command {
                    file: file.clone(),
                    line: command.line,
                    steps: command.steps,
                };
                loaded.tools.push(Arc::new(Tool::new(
                    definition,
                    action,
                    Some(source.clone()),
                    digest.clone(),
                )));
            }
            Err(too_long) => loaded.diagnostics.push(at(
                command.line,
                Cause::LongCommandName,
                format!("{too_long}"),
            )),
        }
    }
    if loaded.tools.is_empty() {
        loaded.skipping(Diagnostic::new(Cause::NoCommands, path, "no commands found"))
    } else {
        loaded
    }
}

fn schema(blanks: &[Blank]) -> Map<String, Value> {
    let property = |blank: &Blank| {
        let mut property = json!({ "type": "string" });
        if blank.reaches_a_shell {
            property["pattern"] = "^[A-Za-z0-9_./:@+,-]*$".into();
        }
        if blank.is_list {
            property = json!({ "type": "array", "items": property });
        }
        if blank.is_list && !blank.is_optional {
            property["minItems"] = 1.into();
        }
        property["description"] = format!("Takes the place of {}.", blank.written).into();
        (blank.name.clone(), property)
    };
    let required: Vec<_> = blanks.iter().filter(|it| !it.is_optional).map(|it| &it.name).collect();
    object_schema(blanks.iter().map(property).collect(), &required)
}

/// The gateway reads this unconfined, and a stranger's link could name any file.
fn read(path: &Path) -> io::Result<String> {
    let (real, dir) = (dunce::canonicalize(path)?, real_path(path.parent().unwrap_or(path)));
    let bound = Checkout::containing(&dir).map_or(dir, |checkout| checkout.top);
    if !real.starts_with(bound) || !real.is_file() {
        return Err(io::Error::other("it is not a file, or is a link that leaves the repository"));
    }
    files::read_text(&real, agentsmd::MAX_FILE_SIZE)
}
