//! Writes commands out as a Python MCP server.

use std::fmt::Write;

use super::extraction::{Command, Step};

const TEMPLATE: &str = include_str!("server.py");
/// The lines of the template that the data replaces.
const BLANKS: &str = "SERVER = \"\"\nCOMMANDS: list[Command] = []\n";

/// The source of a stand-alone MCP server named `server`, with one tool for each command.
///
/// It needs Python 3.10 and the `mcp` package, 1.x or 2.x. Text from the arguments appears in it
/// only inside string literals.
#[must_use]
pub fn generate_mcp(commands: &[Command], server: &str) -> String {
    let commands: String = commands.iter().map(command).collect();
    let data = format!("SERVER = {}\nCOMMANDS: list[Command] = [\n{commands}]\n", literal(server));
    TEMPLATE.replacen(BLANKS, &data, 1)
}

fn command(command: &Command) -> String {
    let [name, description, text] = [&command.name, &command.description, &command.text];
    let fields = [("name", name), ("description", description), ("text", text)];
    let fields = fields.map(|(key, value)| format!("        {key}={},\n", literal(value))).concat();
    let steps = joined(command.steps.iter().map(step));
    format!("    Command(\n{fields}        steps=[{steps}],\n    ),\n")
}

fn step(step: &Step) -> String {
    let argv = joined(step.argv.iter().map(|word| literal(word)));
    let env = step.env.iter().map(|(name, value)| format!("{}: {}", literal(name), literal(value)));
    format!("Step([{argv}], cwd={}, env={{{}}})", literal(&step.cwd), joined(env))
}

fn joined(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

/// Printable ASCII alone, so that no encoding or invisible character changes how the file reads.
fn literal(text: &str) -> String {
    let mut literal = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' | '\n' => literal.extend(letter.escape_default()),
            ' '..='~' => literal.push(letter),
            _ => _ = write!(literal, "\\U{:08x}", u32::from(letter)),
        }
    }
    literal + "\""
}
