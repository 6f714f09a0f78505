//! A client's text, with its variables and its secrets, as a value of a config.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use toml_edit::{InlineTable, Value};

use super::secrets::{self, Doubt};
use super::server::Draft;
use crate::sys::ambient;

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    let braced = r"\$\{(?:env:|input:)?(?<braced>[^}:]+)(?::-(?<default>[^}]*))?\}";
    let others = r"\{env:(?<bare>[^}]+)\}|\{file:(?<file>[^}]+)\}|\$(?<plain>[A-Z_][A-Z0-9_]+)\b";
    Regex::new(&format!("{braced}|{others}")).expect("it is a valid pattern")
});
const WORKSPACE: [&str; 5] =
    ["workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR", "PWD", "cwd"];
const HOME: [&str; 3] = ["HOME", "userHome", "USERPROFILE"];

/// Where a value goes.
#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    /// For remarks, as in "the header X-Key".
    pub(super) label: &'a str,
    /// The variable, header or flag that it is the value of.
    pub(super) name: &'a str,
    /// Whether `name` would do for a variable that holds it.
    pub(super) is_variable: bool,
    /// What stands for the project's folder there. `~` works wherever that is a placeholder.
    pub(super) workspace: &'a str,
    pub(super) doubt: Doubt,
}

impl Draft<'_> {
    pub(super) fn value(&mut self, text: &str, slot: Slot<'_>) -> Value {
        let text = self.with_known_filled_in(text, slot);
        let found = VARIABLE.captures(&text).filter(|found| {
            // `pa$SWORD1` is more likely a password than a variable.
            found.name("plain").is_none()
                || found.get_match().start() == own_start(&text)
                || !secrets::is_named_so(slot.name)
        });
        let Some(found) = found else {
            if text.contains("${") {
                self.remark(format!(
                    "{} holds a variable that only its client knows; write it out",
                    slot.label
                ));
            }
            return if secrets::may_be_one(slot.name, &text, slot.doubt) {
                self.withhold(&text, slot, "may be a secret, and is not copied")
            } else {
                text.into()
            };
        };
        let (prefix, whole) = (&text[..found.get_match().start()], found.get_match());
        if whole.end() < text.len() || secrets::looks_so(&prefix[own_start(prefix)..], slot.doubt) {
            return self.withhold(
                &text,
                slot,
                "is put together from variables, which a config cannot do",
            );
        }
        match found.name("file") {
            Some(file) => from_outside("file", file.as_str(), prefix),
            None => {
                from_outside("from", &self.needs_variable(&variable_name(name_in(&found))), prefix)
            }
        }
    }

    /// Puts in the folders that clients know, and the defaults that are no secrets.
    pub(super) fn with_known_filled_in(&mut self, text: &str, slot: Slot<'_>) -> String {
        let takes_placeholders = slot.workspace.starts_with('{');
        let fill = |found: &Captures<'_>| {
            let (name, default) =
                (name_in(found), found.name("default").map_or("", |it| it.as_str()));
            let is_harmless = !secrets::is_named_so(name)
                && !secrets::is_named_so(slot.name)
                && !secrets::looks_so(default, slot.doubt);
            // A command does not start with a word missing.
            let is_left_empty = found[0].ends_with(":-}")
                && takes_placeholders
                && ambient::variable(name).is_none();
            match name {
                _ if WORKSPACE.contains(&name) => slot.workspace.to_owned(),
                _ if HOME.contains(&name)
                    && takes_placeholders
                    && text.strip_prefix(&found[0]).is_some_and(|it| it.starts_with('/')) =>
                {
                    "~".to_owned()
                }
                _ if HOME.contains(&name) => ambient::home().display().to_string(),
                "/" | "pathSeparator" => "/".to_owned(),
                _ if !default.is_empty() && is_harmless || is_left_empty => {
                    self.remark(format!("the default of {name} is filled in"));
                    default.to_owned()
                }
                _ => found[0].to_owned(),
            }
        };
        VARIABLE.replace_all(text, fill).into_owned()
    }

    fn withhold(&mut self, text: &str, slot: Slot<'_>, why: &str) -> Value {
        let (prefix, value) = text.split_at(own_start(text));
        let name = if slot.is_variable {
            slot.name.to_owned()
        } else {
            format!("{}_{}", self.name, slot.name)
        };
        let variable = self.claim(&name, value);
        let rest = if prefix.is_empty() {
            "its value".to_owned()
        } else {
            format!("what follows `{}`", prefix.trim_end())
        };
        self.remark(format!("{} {why}; set {variable} to {rest}", slot.label));
        from_outside("from", &variable, prefix)
    }
}

/// The variables that `text` names.
pub(super) fn variables_in(text: &str) -> Vec<String> {
    VARIABLE.captures_iter(text).map(|found| name_in(&found).to_owned()).collect()
}

/// What a script spells out. A default stands with the name that tells what it is.
pub(super) fn without_variables(script: &str) -> String {
    let spelled = |found: &Captures<'_>| {
        let default = found.name("default").filter(|it| !it.is_empty());
        default.map(|it| format!("{}={}", name_in(found), it.as_str())).unwrap_or_default()
    };
    VARIABLE.replace_all(script, spelled).into_owned()
}

/// Writes a client's variables as a shell knows them.
pub(super) fn for_shell(script: &str) -> String {
    let spelled = |found: &Captures<'_>| match name_in(found) {
        name if WORKSPACE.contains(&name) && name != "PWD" => "${SA_WORKTREE}".to_owned(),
        "userHome" => "${HOME}".to_owned(),
        name if found[0].contains("env:") || found[0].contains("input:") => {
            format!("${{{}}}", variable_name(name))
        }
        _ => found[0].to_owned(),
    };
    VARIABLE.replace_all(script, spelled).into_owned()
}

/// One that is a name already stays as it is.
pub(super) fn variable_name(text: &str) -> String {
    let is_apart = |it: char| !it.is_ascii_alphanumeric() && it != '_';
    match text.contains(is_apart) || text.starts_with(|it: char| it.is_ascii_digit()) {
        true => shouted(text),
        false => text.to_owned(),
    }
}

pub(super) fn shouted(text: &str) -> String {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let name = Vec::from_iter(words).join("_").to_uppercase();
    if name.starts_with(|it: char| it.is_ascii_alphabetic()) { name } else { format!("MCP_{name}") }
}

pub(super) fn from_outside(key: &str, source: &str, prefix: &str) -> Value {
    let prefix = (!prefix.is_empty()).then_some(("prefix", prefix));
    InlineTable::from_iter([(key, source)].into_iter().chain(prefix)).into()
}

fn name_in<'t>(found: &Captures<'t>) -> &'t str {
    ["braced", "bare", "plain"]
        .into_iter()
        .find_map(|group| found.name(group))
        .map_or("", |it| it.as_str())
}

/// Where the value itself begins, after a flag, a name or a scheme that says what it is.
fn own_start(text: &str) -> usize {
    static LEAD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(--?[a-zA-Z][a-zA-Z_-]*=)?([A-Z]+_[A-Z_]+=|(?i:authorization|x-[a-z-]+): ?)?(?i:(bearer|basic|token) )?").expect("it is a valid pattern")
    });
    LEAD.find(text).map_or(0, |lead| lead.end())
}
