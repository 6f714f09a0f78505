//! The shipped Wingman agent, served over a stand-in CLI that records its arguments.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{Client, Project, Run, assert_mentions, python};

pub const TOOL: &str = "WingmanWizard";

/// A `--json` query prints `cli/NAME.json`, named by the bot or `bots`, and exits 3 without it.
/// Anything else ends as `cli/exit` says. The plain shell keeps hundreds of starts cheap.
const STAND_IN: &str = r#"#!/bin/sh
IFS='|'
printf '%s\n' "$*" >> "$STAND_IN/calls"
for last; do :; done
case "$*" in
    'bots|--json') cat "$STAND_IN/bots.json" || exit 3 ;;
    read*'|--json|'*) cat "$STAND_IN/$last.json" || exit 3 ;;
    *) echo "said by $0"; . "$STAND_IN/exit" ;;
esac
"#;

pub struct Wingman {
    pub client: Client,
    pub project: Project,
}

impl Wingman {
    pub fn start() -> Self {
        Self::with("", Some("cli/wingman-cli"))
    }

    /// Two quiet bots, `b1` and `b2`, with further role settings and a value for `WINGMAN_CLI`.
    pub fn with(settings: &str, named_cli: Option<&str>) -> Self {
        let project = Project::new();
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/config/wingman");
        let files = project.path("cli");
        let named = named_cli.map(|cli| format!("env.WINGMAN_CLI = {:?}", project.path(cli)));
        project.config(&format!(
            "[roles.wingman]\nfolders = [{folder:?}]\nlevel = 'everything'\n{settings}\n\
             env.STAND_IN = {files:?}\n{}",
            named.unwrap_or_default()
        ));
        let wingman = Self { client: project.serve("wingman"), project };
        wingman.install("cli/wingman-cli");
        wingman.will_end("exit 0");
        wingman.project.write("cli/calls", "");
        wingman.has_bots(json!([{"id": "b1", "name": "Scout"}, {"id": "b2", "name": "Clerk"}]));
        wingman.shows("b1", json!([]));
        wingman.shows("b2", json!([]));
        wingman
    }

    pub fn install(&self, path: &str) {
        self.project.write_bytes(path, STAND_IN);
        fs::set_permissions(self.project.path(path), Permissions::from_mode(0o755)).unwrap();
    }

    pub fn will_end(&self, command: &str) {
        self.project.write("cli/exit", command);
    }

    pub fn has_bots(&self, bots: Value) {
        self.project.write("cli/bots.json", &json!({"bots": bots}).to_string());
    }

    pub fn shows(&self, bot: &str, rows: Value) {
        self.project.write(&format!("cli/{bot}.json"), &json!({"rows": rows}).to_string());
    }

    /// Makes `widget` the question in row `q1` of bot `b1`.
    pub fn asks(&self, widget: Value) {
        self.shows("b1", json!([{"id": "q1", "author": "bot", "text": "", "widget": widget}]));
    }

    /// Each call since the last time of asking, joined by `|`, less the guardrails' own queries.
    pub fn received(&self) -> Vec<String> {
        let calls = self.project.read("cli/calls");
        self.project.write("cli/calls", "");
        let is_query = |call: &str| call == "bots|--json" || call.starts_with("read|--last|100|");
        calls.lines().filter(|call| !is_query(call)).map(str::to_owned).collect()
    }

    /// Returns the one call that the stand-in got.
    #[track_caller]
    pub fn allows(&mut self, arguments: Value) -> String {
        let reply = self.client.call_with(TOOL, arguments.clone());
        let mut received = self.received();
        assert_eq!(received.len(), 1, "{arguments} gave {received:?} and {reply:?}");
        assert_mentions(&reply.text(), &["said by"]);
        received.remove(0)
    }

    #[track_caller]
    pub fn refuses(&mut self, arguments: Value, reason: &str) {
        let reply = self.client.call_with(TOOL, arguments.clone());
        assert_eq!(self.received(), [""; 0], "{arguments} reached the CLI");
        assert_mentions(&reply.failure(), &[reason]);
    }

    /// Runs SQL on the record of short pieces, and returns the rows as Python prints them.
    pub fn record(&self, sql: &str) -> String {
        let script = "import sqlite3, sys\n\
            print(sqlite3.connect(sys.argv[1], isolation_level=None).execute(sys.argv[2]).fetchall())";
        let mut command = self.project.command(python());
        command.args(["-c", script]).arg(self.project.data("wingman", "wingman_pieces.sqlite3"));
        Run::of(command.arg(sql)).success().trim().to_owned()
    }
}

pub fn act(action: &str) -> Value {
    json!({"action": action, "bot": "b1"})
}

pub fn say(action: &str, text: &str) -> Value {
    json!({"action": action, "bot": "b1", "text": text})
}

pub fn press(key: &str) -> Value {
    json!({"action": "computer_key", "bot": "b1", "key": key})
}
