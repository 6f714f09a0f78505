//! Source text for an agent file.

use super::dedent;

/// An agent whose code can use `args`, a few standard modules, and `data(name)`: a path in its
/// role's data folder, the one place where it may leave files for the test to find.
pub struct Agent {
    name: String,
    perform: String,
    on_import: String,
    metadata: String,
    members: String,
}

impl Agent {
    pub fn new(name: &str, perform: &str) -> Self {
        Self {
            name: name.to_owned(),
            perform: perform.to_owned(),
            on_import: String::new(),
            metadata: String::new(),
            members: String::new(),
        }
    }

    /// Answers with its own name.
    pub fn named(name: &str) -> Self {
        Self::new(name, "return self.name")
    }

    /// Answers with its `text` argument.
    pub fn echo() -> Self {
        Self::new("Echo", "return args['text']")
    }

    /// Answers with its whole environment, as structured content.
    pub fn environment() -> Self {
        Self::new("Env", "return dict(os.environ)")
    }

    /// Creates `NAME.ran`, which shows whether a call reached it.
    pub fn marking(name: &str) -> Self {
        Self::new(name, "data(self.name + '.ran').touch()\nreturn self.name")
    }

    /// Creates `NAME.started`, sleeps for its `seconds` argument, and answers `rested`.
    pub fn sleeper(name: &str) -> Self {
        Self::new(
            name,
            "data(self.name + '.started').touch()\ntime.sleep(args['seconds'])\nreturn 'rested'",
        )
    }

    /// Adds module-level code.
    pub fn on_import(mut self, code: &str) -> Self {
        self.on_import = dedent(code);
        self
    }

    /// Adds or replaces entries of the metadata dict, written in Python.
    pub fn metadata(mut self, entries: &str) -> Self {
        self.metadata = entries.to_owned();
        self
    }

    /// Adds attributes or methods to the class.
    pub fn members(mut self, code: &str) -> Self {
        self.members += &indent(code, 4);
        self
    }

    pub fn system_context(self, text: &str) -> Self {
        self.members(&format!("def system_context(self): return {text:?}"))
    }

    pub fn file_name(&self) -> String {
        format!("{}_agent.py", self.name.to_lowercase())
    }

    pub fn source(&self) -> String {
        let Self { name, on_import, metadata, members, .. } = self;
        let perform = indent(&self.perform, 8);
        format!(
            r#"import json, os, pathlib, sys, time
from agents.basic_agent import BasicAgent

def data(name):
    return pathlib.Path(os.environ["RAPPMCP_DATA_DIR"], name)

{on_import}
class Tool(BasicAgent):
    def __init__(self):
        self.name = {name:?}
        self.metadata = {{"name": self.name, "description": "About " + self.name, {metadata}}}
        super().__init__(name=self.name, metadata=self.metadata)

{members}
    def perform(self, **args):
{perform}"#
        )
    }
}

fn indent(code: &str, width: usize) -> String {
    dedent(code).lines().map(|line| format!("{:width$}{line}\n", "")).collect()
}
