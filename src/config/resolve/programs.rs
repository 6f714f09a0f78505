//! From `[programs.*]` to the [`ProgramTool`]s of one tenant.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use toml::Spanned;

use super::{Resolver, named};
use crate::config::file::{ConfigFile, ProgramTable};
use crate::config::paths::Expander;
use crate::config::{ProgramTool, Version};
use crate::model::names::{ToolName, is_name_character};
use crate::model::object_schema;
use crate::model::{Effect, ToolDefinition, words};
use crate::sys::digest::json_sha256;

const RESERVED: [&str; 3] = [ProgramTool::WORKTREE, "project_root", "tenant"];
/// Each with the letters of the options after which it takes code.
const INTERPRETERS: [(&str, &str); 12] = [
    ("sh", "c"),
    ("bash", "c"),
    ("dash", "c"),
    ("zsh", "c"),
    ("fish", "c"),
    ("python", "c"),
    ("node", "ep"),
    ("npx", "c"),
    ("bun", "e"),
    ("perl", "eE"),
    ("ruby", "e"),
    ("php", "r"),
];
/// Each runs the program that follows it.
const WRAPPERS: [&str; 9] =
    ["env", "sudo", "xargs", "nice", "nohup", "timeout", "time", "npx", "uvx"];

impl Resolver<'_, '_> {
    pub(super) fn resolve_programs(&mut self, file: &ConfigFile) {
        let resolve = |(name, table): (&Spanned<ToolName>, _)| {
            let program = self.program(name.get_ref(), table).map(Arc::new);
            (name.get_ref().clone(), program.map(|program| Spanned::new(name.span(), program)))
        };
        self.programs = file.programs.iter().map(resolve).collect();
    }

    pub(super) fn programs_named(
        &mut self,
        names: &[Spanned<ToolName>],
    ) -> Vec<Spanned<Arc<ProgramTool>>> {
        named::pick("programs", names, &self.programs, self.report)
    }

    fn program(&mut self, name: &ToolName, table: &ProgramTable) -> Option<ProgramTool> {
        let (command, schema) = (table.command.get_ref(), self.input_schema(table));
        let cwd = table.cwd.as_ref().and_then(|text| self.expand(text, Expander::place));
        let program = check_command(table).and_then(|()| self.paths.program(&command[0]));
        let program = program.map_err(|why| self.report.add(table.command.span(), why)).ok()?;
        let description = table.description.clone();
        let written_cwd = table.cwd.as_ref().map(Spanned::get_ref);
        Some(ProgramTool {
            sha256: json_sha256(json!([command, written_cwd, table.stdin, schema])),
            definition: ToolDefinition {
                name: name.clone(),
                description: description
                    .unwrap_or_else(|| format!("Runs `{}`.", command.join(" "))),
                schema: schema.into(),
                effect: table.read_only.then_some(Effect::ReadOnly),
                extras: None,
            },
            program,
            words: command[1..]
                .iter()
                .map(|it| self.paths.argument(it).join("{worktree}"))
                .collect(),
            cwd,
            reads_json: table.stdin.is_some(),
            reads_own_installation: self.version >= Version::Two,
        })
    }

    fn input_schema(&mut self, table: &ProgramTable) -> Map<String, Value> {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for (name, written) in &table.arguments {
            let mut schema = json!(written);
            let stated = schema["required"].as_bool();
            if let (Some(_), Value::Object(keywords)) = (stated, &mut schema) {
                keywords.shift_remove("required");
            }
            if let Err(why) = check_argument(name.get_ref(), &schema, table) {
                self.report.add(name.span(), format!("the argument `{name}` {why}"));
            }
            required.extend(stated.unwrap_or(!written.contains_key("default")).then_some(name));
            properties.insert(name.get_ref().clone(), schema);
        }
        object_schema(properties.into(), &required)
    }
}

fn check_argument(name: &str, schema: &Value, table: &ProgramTable) -> Result<(), String> {
    if name.is_empty() || !name.chars().all(is_name_character) || RESERVED.contains(&name) {
        return Err(format!(
            "needs another name: one of ASCII letters, digits, `_` and `-`, and none of {}",
            RESERVED.join(", ")
        ));
    }
    let is_used = table.command.get_ref().iter().any(|word| word.contains(&format!("{{{name}}}")));
    if !is_used && table.stdin.is_none() {
        return Err(format!(
            "would not reach the program; write {{{name}}} in `command`, or set `stdin = \"json\"`"
        ));
    }
    let validator = jsonschema::validator_for(schema).map_err(|error| {
        let keyword = error.instance_path().as_str().trim_start_matches('/');
        format!("is not a JSON Schema; correct its `{keyword}`, as in {{ type = \"string\" }}")
    })?;
    match schema.get("default").is_none_or(|default| validator.is_valid(default)) {
        true => Ok(()),
        false => Err("has a `default` that does not fit it; correct one of them".to_owned()),
    }
}

fn check_command(table: &ProgramTable) -> Result<(), String> {
    let command = table.command.get_ref();
    let has_argument =
        |word: &String| words::parts(word, |it| table.arguments.contains_key(it)).len() > 1;
    match command.first() {
        None => Err("`command` is empty; list a program and its words".to_owned()),
        Some(program) if has_argument(program) => {
            Err("an argument cannot choose the program; for that, serve `run_command`".to_owned())
        }
        _ if command.iter().any(|word| word.contains('\0')) => {
            Err("`command` cannot hold a NUL character".to_owned())
        }
        _ if code_in(command).any(has_argument) => {
            Err("an argument there would run as code; put it after the script, as in \
             [\"sh\", \"-c\", 'echo \"$1\"', \"sh\", \"{name}\"]"
                .to_owned())
        }
        _ => Ok(()),
    }
}

/// The words that say what an interpreter or a wrapper runs, as after `sh -c` and `env`.
fn code_in(command: &[String]) -> impl Iterator<Item = &String> {
    command.iter().enumerate().filter_map(|(at, word)| {
        let name = Path::new(word).file_name()?.to_str()?;
        let name = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
        let rest = &command[at + 1..];
        let letters = INTERPRETERS.iter().find(|(known, _)| *known == name).map(|it| it.1);
        let takes_code =
            |option: &String| match option.split('=').next().and_then(|it| it.strip_prefix('-')) {
                Some("-eval" | "-print" | "-call" | "-command") => true,
                Some(short) => {
                    !short.starts_with('-')
                        && short.contains(|it| letters.unwrap_or("").contains(it))
                }
                None => false,
            };
        let mut options = rest
            .iter()
            .take_while(|it| it.starts_with('-') && *it != "-m" || !it.contains(['.', '/', '-']));
        let from = match letters.and_then(|_| options.position(takes_code)) {
            Some(option) if rest[option].contains(['=', '{']) => return Some(&rest[option]),
            Some(option) => option,
            None => WRAPPERS.contains(&name).then_some(0)?,
        };
        let is_setting = |it: &str| {
            it.starts_with(|first: char| first == '-' || first.is_ascii_digit())
                || letters.is_none() && it.contains('=')
        };
        rest[from..].iter().find(|it| !is_setting(it))
    })
}
