//! What the tests of `[servers.*]` share: `upstream_server.py`, its script and its record.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::{fs, thread};

use serde_json::{Value, json};

use super::{Client, Era, Project, Run, eventually, python};

pub const MAY_HAVE_RUN: &str = "part of";

/// A server that at first offers the one tool `act`, which answers `SERVER TOOL`.
pub struct StandIn<'a> {
    project: &'a Project,
    name: &'a str,
    era: Era,
    /// The process and URL of one that serves HTTP. The gateway starts the others.
    http: Option<(Child, String)>,
}

impl<'a> StandIn<'a> {
    pub fn command(project: &'a Project, name: &'a str, era: Era) -> Self {
        if !project.path("../stand-in").exists() {
            project.write_bytes("../stand-in/server.py", include_str!("upstream_server.py"));
        }
        let server = Self { project, name, era, http: None };
        server.script(json!({}));
        server
    }

    /// Starts it on a loopback port.
    pub fn on_http(mut self) -> Self {
        let [program, arguments @ ..] = &self.words("http");
        let mut command = self.project.command(program);
        command.args(arguments).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        self.http = Some((child, format!("http://127.0.0.1:{port}/mcp")));
        self
    }

    pub fn url(&self) -> Option<&str> {
        self.http.as_ref().map(|(_, url)| url.as_str())
    }

    /// Its table of the config, with these further lines.
    pub fn table(&self, settings: &str) -> String {
        let source = match self.url() {
            Some(url) => format!("url = '{url}'"),
            None => format!("command = {:?}", self.words("stdio")),
        };
        format!("[servers.{}]\n{source}\n{settings}\n", self.name)
    }

    /// Replaces the script. Without `tools`, it offers `act`.
    pub fn script(&self, mut script: Value) {
        script.as_object_mut().unwrap().entry("tools").or_insert(tools(&["act"]));
        self.project.replace(&format!("../stand-in/{}.json", self.name), &script.to_string());
    }

    pub fn offer(&self, names: &[&str]) {
        self.script(json!({"tools": tools(names)}));
    }

    /// What all its processes recorded under this name: an MCP method, or an event of their own.
    pub fn events(&self, name: &str) -> Vec<Value> {
        let record = format!("{}.jsonl", self.name);
        let files = walkdir::WalkDir::new(self.project.path("../data")).into_iter().flatten();
        let files = files.filter(|file| file.file_name() == record.as_str());
        let text: String = files.map(|file| fs::read_to_string(file.path()).unwrap()).collect();
        let lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let events = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.filter(|event| event["event"] == name).collect()
    }

    #[track_caller]
    pub fn await_events(&self, name: &str, count: usize) -> Vec<Value> {
        eventually(&format!("{} records {count} of {name}", self.name), || {
            self.events(name).len() >= count
        });
        self.events(name)
    }

    /// The arguments of each call that it received.
    pub fn calls(&self) -> Vec<Value> {
        self.events("tools/call").iter().map(|call| call["params"]["arguments"].clone()).collect()
    }

    pub fn arrivals(&self, arguments: &Value) -> usize {
        self.calls().iter().filter(|call| *call == arguments).count()
    }

    /// Begins a call to `act` that waits until the script's `release` is `label`.
    #[track_caller]
    pub fn hold(&self, client: &mut Client, label: &str) -> u64 {
        let arguments = json!({"hold": label});
        let id = client.begin_call("act", arguments.clone());
        eventually(&format!("{label} arrives"), || self.arrivals(&arguments) > 0);
        id
    }

    fn words(&self, transport: &str) -> [String; 6] {
        let file = |name| self.project.path(&format!("../stand-in/{name}")).display().to_string();
        let [code, script] = ["server.py".to_owned(), format!("{}.json", self.name)].map(file);
        [python().into(), "-IS".into(), code, script, format!("{:?}", self.era), transport.into()]
    }
}

impl Drop for StandIn<'_> {
    fn drop(&mut self) {
        if let Some((child, _)) = &mut self.http {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

pub fn tool(name: &str) -> Value {
    json!({"name": name, "description": format!("About {name}"), "inputSchema": {"type": "object"}})
}

pub fn tools(names: &[&str]) -> Value {
    names.iter().map(|name| tool(name)).collect()
}

/// The arguments that make a stand-in give this result.
pub fn giving(result: Value) -> Value {
    json!({"answer": {"result": result}})
}

/// A role's table, with the right to read the stand-in and its interpreter.
pub fn role(name: &str, servers: &[&str], settings: &str) -> String {
    format!("[roles.{name}]\n{}\n{settings}\n", serving(servers))
}

/// Where the tests' interpreter is installed.
pub fn python_prefixes() -> &'static [String] {
    static PREFIXES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let code = "import sys; print(sys.prefix, sys.base_prefix, sep='\\n')";
        Run::of(Command::new(python()).args(["-c", code]))
            .success()
            .lines()
            .map(Into::into)
            .collect()
    });
    &PREFIXES
}

/// The keys that give a role these servers.
pub fn serving(servers: &[&str]) -> String {
    let read = format!("read = {:?}", [&["../stand-in".to_owned()], python_prefixes()].concat());
    format!("servers = {servers:?}\n{read}")
}

/// Serves the role `dev`, which has the server `up` and these further settings.
pub fn serve(project: &Project, up: &StandIn, settings: &str) -> Client {
    project.config(&(up.table("") + &role("dev", &["up"], settings)));
    project.serve("dev")
}

/// Waits until the server behind `act` answers again.
#[track_caller]
pub fn await_recovery(client: &mut Client) {
    eventually("`act` works", || client.call("act").0["result"]["content"][0]["text"] == "up act");
}

/// Runs `test` on a server `up` of each era and transport, side by side. Each era of client meets
/// each era of server, and each transport.
pub fn with_every_kind(test: impl Fn(&Project, &StandIn) + Sync) {
    use Era::{Legacy, Modern};
    let kinds = [
        (Legacy, "stdio", Legacy),
        (Modern, "stdio", Modern),
        (Legacy, "http", Modern),
        (Modern, "http", Legacy),
    ];
    thread::scope(|scope| {
        for (era, transport, client) in kinds {
            let test = &test;
            let run = move || {
                let project = Project::new().with_era(client);
                let up = StandIn::command(&project, "up", era);
                test(&project, &if transport == "http" { up.on_http() } else { up });
            };
            let thread = thread::Builder::new().name(format!("{era:?} on {transport}"));
            thread.spawn_scoped(scope, run).unwrap();
        }
    });
}
