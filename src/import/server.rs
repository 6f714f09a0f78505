//! One entry of a client's list, as a server's table.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use serde_json::{Map, Value};
use toml_edit::{Table, value};

use super::values::shouted;
use crate::model::names::is_name_character;
use crate::sys::json::one_or_many;

/// Clients take 64 characters of a tool's name.
const MAX_PREFIX: usize = 20;
/// Leaves room for a number.
const MAX_TABLE_NAME: usize = 60;
/// Clients' own settings, which change nothing that a role would do.
#[rustfmt::skip]
const IGNORED: &[&str] = &["description", "gallery", "icon", "name", "required", "source", "version"];
const APPROVALS: [&str; 3] = ["autoApprove", "alwaysAllow", "trust"];

pub(crate) struct Importer {
    pub(super) is_file: fn(&Path) -> bool,
    names: HashSet<String>,
    /// The value that each new variable is to hold.
    variables: HashMap<String, String>,
}

pub(crate) struct Outcome {
    pub(crate) name: String,
    pub(crate) server: Option<Server>,
    pub(crate) remarks: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Server {
    pub(super) table: Table,
    /// Whether it is written down, but given to no role.
    pub(super) is_set_aside: bool,
    /// Where its launcher downloads it from.
    pub(super) registries: BTreeSet<&'static str>,
    /// As they are served.
    pub(super) denied_tools: Vec<String>,
    pub(super) timeout_seconds: Option<i64>,
}

pub(super) struct Draft<'a> {
    pub(super) importer: &'a mut Importer,
    pub(super) name: String,
    /// The keys that have not been dealt with yet.
    entry: Map<String, Value>,
    pub(super) server: Server,
    remarks: Vec<String>,
}

impl Importer {
    pub(crate) fn new(is_file: fn(&Path) -> bool) -> Self {
        Self { is_file, names: HashSet::new(), variables: HashMap::new() }
    }

    pub(crate) fn import(&mut self, name: &str, entry: Value) -> Outcome {
        let name = self.free_name(name);
        let Value::Object(entry) = entry else {
            return Outcome::left_out(name, "it is not a table with a `command` or a `url`");
        };
        let mut draft =
            Draft { importer: self, name, entry, server: Server::default(), remarks: Vec::new() };
        match draft.fill() {
            Ok(()) => {
                Outcome { name: draft.name, server: Some(draft.server), remarks: draft.remarks }
            }
            Err(why) => Outcome::left_out(draft.name, &why),
        }
    }

    fn free_name(&mut self, written: &str) -> String {
        let words = written.split(|it| !is_name_character(it)).filter(|it| !it.is_empty());
        // In `@scope/server`, the end says the most.
        let mut length = 0;
        let ending = words.rev().enumerate().map_while(|(index, word)| {
            length += word.len() + usize::from(index > 0);
            (index == 0 || length <= MAX_TABLE_NAME).then_some(word)
        });
        let mut words = Vec::from_iter(ending);
        words.reverse();
        let name = format!("{:.MAX_TABLE_NAME$}", words.join("-").trim_start_matches(['_', '-']));
        let name = if name.is_empty() { "server".to_owned() } else { name };
        let mut choices = [name.clone()].into_iter().chain((2..).map(|it| format!("{name}-{it}")));
        choices.find(|it| self.names.insert(it.clone())).unwrap_or_default()
    }

    fn free_prefix(&mut self, name: &str) -> String {
        let short = name[name.len().saturating_sub(MAX_PREFIX)..].trim_start_matches(['_', '-']);
        let short =
            short.split_once('-').filter(|_| name.len() > MAX_PREFIX).map_or(short, |it| it.1);
        let mut choices =
            [format!("{short}_")].into_iter().chain((2..).map(|it| format!("{short}{it}_")));
        choices.find(|it| self.names.insert(format!("{it}*"))).unwrap_or_default()
    }
}

impl Outcome {
    pub(crate) fn left_out(name: String, why: &str) -> Self {
        Self { name, server: None, remarks: vec![format!("left out: {why}")] }
    }
}

impl Draft<'_> {
    fn fill(&mut self) -> Result<(), String> {
        let transport = self.text(&["type", "transport", "transportType"]).unwrap_or_default();
        if self.entry.get("command").is_some_and(|it| !it.is_null() && it != "") {
            self.command()?;
        } else {
            self.remote(&transport)?;
        }
        let prefix = self.importer.free_prefix(&self.name);
        self.set("prefix", &prefix);
        // As the client had them.
        self.set("instructions", true);
        self.set("elicitation", true);
        if (self.take(&["enabled"]) == Some(false.into()))
            | (self.take(&["disabled"]) == Some(true.into()))
        {
            self.set_aside("it is disabled");
        }
        self.timeouts(matches!(&*transport, "local" | "remote"));
        let served = |name: &String| {
            format!("{prefix}{}", name.replace(|it| !is_name_character(it) && it != '*', "_"))
        };
        let denied =
            ["disabled_tools", "disabledTools", "excludeTools"].map(|key| self.list(&[key]));
        self.server.denied_tools = denied.iter().flatten().map(served).collect();
        let only = self.list(&["enabled_tools", "includeTools", "tools"]);
        if only.iter().any(|name| name != "*") {
            let only = Vec::from_iter(only.iter().map(served)).join(", ");
            self.remark(format!("the client took only some of its tools, and the role gets all; to narrow it, name {only} in the role's `tools`"));
        }
        let is_empty = |it: &Value| {
            it.is_null()
                || *it == false
                || it.as_array().is_some_and(Vec::is_empty)
                || it.as_object().is_some_and(Map::is_empty)
        };
        for (key, _) in std::mem::take(&mut self.entry).into_iter().filter(|(_, it)| !is_empty(it))
        {
            match &*key {
                _ if IGNORED.contains(&&*key) => {}
                "envFile" => self.remark(
                    "`envFile` is not carried over; name that file in the role's `env_file`",
                ),
                _ if APPROVALS.contains(&&*key) => self.remark(format!(
                    "`{key}` is not carried over; a role asks only for what its `approve` names"
                )),
                _ => self.remark(format!("`{key:.40}` is not carried over")),
            }
        }
        Ok(())
    }

    fn timeouts(&mut self, is_of_start: bool) {
        let mut seconds = |key, per_second: f64| Some(self.take(&[key])?.as_f64()? / per_second);
        // Some clients count it in seconds, and others in milliseconds.
        let plain = seconds("timeout", 1.0).map(|it| if it >= 1000.0 { it / 1000.0 } else { it });
        let start = seconds("startup_timeout_sec", 1.0).or(seconds("startup_timeout_ms", 1000.0));
        let call = seconds("tool_timeout_sec", 1.0).or(plain.filter(|_| !is_of_start));
        // The first start downloads it again, into the role's own cache.
        if let Some(start) = start.or(plain.filter(|_| is_of_start)).filter(|&it| it > 60.0) {
            self.set("start_timeout", start.ceil() as i64);
        }
        self.server.timeout_seconds = call.filter(|&it| it > 0.0).map(|it| it.ceil() as i64);
    }

    pub(super) fn take(&mut self, keys: &[&str]) -> Option<Value> {
        keys.iter().find_map(|key| self.entry.shift_remove(*key).filter(|it| !it.is_null()))
    }

    pub(super) fn text(&mut self, keys: &[&str]) -> Option<String> {
        self.take(keys).as_ref().and_then(text_of)
    }

    pub(super) fn list(&mut self, keys: &[&str]) -> Vec<String> {
        self.take(keys).as_ref().map(words_of).unwrap_or_default()
    }

    pub(super) fn pairs(&mut self, keys: &[&str]) -> Vec<(String, String)> {
        let taken = self.take(keys);
        if taken.as_ref().is_some_and(|it| !it.is_object()) {
            self.remark(format!(
                "`{}` is not carried over, since it is no table of names",
                keys[0]
            ));
        }
        let pairs = taken.and_then(|it| it.as_object().cloned()).into_iter().flatten();
        pairs.filter_map(|(name, it)| Some((name, text_of(&it)?))).collect()
    }

    pub(super) fn set(&mut self, key: &str, to: impl Into<toml_edit::Value>) {
        self.server.table[key] = value(to);
    }

    pub(super) fn remark(&mut self, remark: impl Into<String>) {
        let remark = Some(remark.into()).filter(|it| !self.remarks.contains(it));
        self.remarks.extend(remark);
    }

    pub(super) fn set_aside(&mut self, why: &str) {
        self.server.is_set_aside = true;
        self.remark(format!("the role does not get it, since {why}"));
    }

    pub(super) fn needs_variable(&mut self, name: &str) -> String {
        self.remark(format!("it is given {name}; set that where the gateway runs"));
        name.to_owned()
    }

    /// A variable for `value`, which is named `wanted` unless that is for another already.
    pub(super) fn claim(&mut self, wanted: &str, value: &str) -> String {
        let longer = format!("{}_{wanted}", self.name);
        let choices = [wanted.to_owned(), longer.clone()]
            .into_iter()
            .chain((2..).map(|it| format!("{longer}_{it}")));
        let variables = &mut self.importer.variables;
        let mut choices = choices.map(|it| shouted(&it));
        choices
            .find(|it| variables.entry(it.clone()).or_insert_with(|| value.to_owned()) == value)
            .unwrap_or_default()
    }
}

pub(super) fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Null => None,
        other => Some(other.to_string()),
    }
}

pub(super) fn words_of(value: &Value) -> Vec<String> {
    one_or_many(value).iter().filter_map(text_of).collect()
}

#[cfg(any(test, fuzzing))]
mod fuzzing;
