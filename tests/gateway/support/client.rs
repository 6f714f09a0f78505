//! A blocking MCP client on stdio that hides nothing of the wire.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::reply::{Reply, tool_names};
use super::{PATIENCE, eventually};

const LIST_CHANGED: &str = "notifications/tools/list_changed";

/// How long to listen before concluding that no further notification is coming.
const QUIET_PERIOD: Duration = Duration::from_millis(700);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Era {
    /// 2025-11-25 and older: a session that opens with `initialize`.
    Legacy,
    /// 2026-07-28: no session, and `_meta` on every request.
    Modern,
}

pub struct Client {
    /// The result of `initialize` or of `server/discover`.
    pub greeting: Value,
    era: Era,
    capabilities: Value,
    gateway: Child,
    stdout: Receiver<String>,
    stderr: Receiver<String>,
    log: String,
    last_id: u64,
    replies: HashMap<u64, Value>,
    notifications: Vec<Value>,
}

impl Client {
    pub fn connect(command: &mut Command, era: Era) -> Self {
        Self::connect_with(command, era, json!({}))
    }

    pub fn connect_with(command: &mut Command, era: Era, capabilities: Value) -> Self {
        let mut client = Self::start(command, era);
        client.capabilities = capabilities;
        match era {
            Era::Legacy => client.initialize("2025-11-25"),
            Era::Modern => {
                client.greeting = client.request("server/discover", json!({})).result().clone();
            }
        }
        client
    }

    /// Starts the gateway and says nothing yet.
    pub fn start(command: &mut Command, era: Era) -> Self {
        let mut gateway = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            greeting: Value::Null,
            era,
            capabilities: json!({}),
            stdout: lines_of(gateway.stdout.take().unwrap()),
            stderr: lines_of(gateway.stderr.take().unwrap()),
            gateway,
            log: String::new(),
            last_id: 0,
            replies: HashMap::new(),
            notifications: Vec::new(),
        }
    }

    pub fn initialize(&mut self, version: &str) {
        let params = json!({
            "protocolVersion": version,
            "capabilities": self.capabilities,
            "clientInfo": {"name": "tests", "version": "1"},
        });
        self.greeting = self.request("initialize", params).result().clone();
        self.notify("notifications/initialized", json!({}));
    }

    pub fn list(&mut self) -> Value {
        self.request("tools/list", json!({})).result().clone()
    }

    pub fn names(&mut self) -> Vec<String> {
        tool_names(&self.list())
    }

    /// The listed definition of one tool.
    #[track_caller]
    pub fn tool(&mut self, name: &str) -> Value {
        let listing = self.list();
        let mut tools = listing["tools"].as_array().unwrap().iter();
        let tool = tools.find(|tool| tool["name"] == name).cloned();
        tool.unwrap_or_else(|| panic!("{name} is not in {listing}"))
    }

    /// Calls a tool with no arguments.
    #[track_caller]
    pub fn call(&mut self, name: &str) -> Reply {
        self.call_with(name, json!({}))
    }

    #[track_caller]
    pub fn call_with(&mut self, name: &str, arguments: Value) -> Reply {
        let id = self.begin_call(name, arguments);
        self.reply(id)
    }

    /// Gives `answer` to each question, as the era has it. Also returns the questions.
    #[track_caller]
    pub fn call_answering(
        &mut self,
        name: &str,
        arguments: Value,
        answer: &Value,
    ) -> (Reply, Vec<Value>) {
        let mut call = json!({"name": name, "arguments": arguments});
        let (mut id, mut questions) = (self.send("tools/call", call.clone()), Vec::new());
        loop {
            self.receive_until("a reply or a question", |it| !it.replies.is_empty());
            let (number, message) = self.replies.drain().next().unwrap();
            if message["method"] == "elicitation/create" {
                questions.push(message["params"].clone());
                self.write(&json!({"jsonrpc": "2.0", "id": number, "result": answer}));
                continue;
            }
            assert_eq!(number, id, "{message}");
            let Some(asked) = message["result"]["inputRequests"].as_object() else {
                return (Reply(message), questions);
            };
            questions.extend(asked.values().map(|it| it["params"].clone()));
            call["inputResponses"] = asked.keys().map(|key| (key, answer.clone())).collect();
            call["requestState"] = message["result"]["requestState"].clone();
            id = self.send("tools/call", call.clone());
        }
    }

    pub fn begin_call(&mut self, name: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({"name": name, "arguments": arguments}))
    }

    pub fn cancel(&mut self, id: u64) {
        self.notify("notifications/cancelled", json!({"requestId": id}));
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Reply {
        let id = self.send(method, params);
        self.reply(id)
    }

    /// Sends a request without waiting, and returns its id.
    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        if self.era == Era::Modern {
            let meta = &mut params["_meta"];
            meta["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
            meta["io.modelcontextprotocol/clientInfo"] = json!({"name": "tests", "version": "1"});
            meta["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
        }
        self.last_id += 1;
        let id = self.last_id;
        self.write(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        id
    }

    #[track_caller]
    pub fn reply(&mut self, id: u64) -> Reply {
        self.receive_until(&format!("reply {id}"), |c| c.replies.contains_key(&id));
        Reply(self.replies.remove(&id).unwrap())
    }

    /// The params of each notification of this kind received so far.
    pub fn notifications(&self, method: &str) -> Vec<Value> {
        let matching = self.notifications.iter().filter(|n| n["method"] == method);
        matching.map(|n| n["params"].clone()).collect()
    }

    /// Subscribes where the protocol needs it, lists once, and starts counting changes from zero.
    pub fn watch_list(&mut self) {
        self.list();
        if self.era == Era::Modern {
            let filter = json!({"notifications": {"toolsListChanged": true}});
            self.send("subscriptions/listen", filter);
            self.receive_notification("notifications/subscriptions/acknowledged");
            // A new stream may open with one notice, to cover a change made while it was set up.
            self.list_changes();
        }
    }

    /// Waits for a `list_changed`, then counts as `list_changes` does.
    #[track_caller]
    pub fn awaited_list_changes(&mut self) -> usize {
        self.receive_notification(LIST_CHANGED);
        self.list_changes()
    }

    /// Listens until the gateway falls quiet, and counts the `list_changed` since the last count.
    pub fn list_changes(&mut self) -> usize {
        self.await_quiet();
        let is_change = |n: &mut Value| n["method"] == LIST_CHANGED;
        self.notifications.extract_if(.., is_change).count()
    }

    /// Gives something that must not happen the time to happen.
    pub fn await_quiet(&mut self) {
        while self.receive(QUIET_PERIOD) {}
    }

    #[track_caller]
    pub fn await_names(&mut self, expected: &[&str]) {
        eventually(&format!("the list is {expected:?}"), || self.names() == expected);
    }

    /// The gateway's stderr so far.
    pub fn log(&mut self) -> &str {
        self.log.extend(self.stderr.try_iter());
        &self.log
    }

    #[track_caller]
    pub fn await_log(&mut self, facts: &[&str]) {
        eventually(&format!("the log mentions {facts:?}"), || {
            facts.iter().all(|fact| self.log().contains(fact))
        });
    }

    pub fn pid(&self) -> u32 {
        self.gateway.id()
    }

    pub fn close_stdin(&mut self) {
        self.gateway.stdin = None;
    }

    pub fn kill(&mut self) {
        self.gateway.kill().unwrap();
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        eventually("the gateway exits", || self.gateway.try_wait().unwrap().is_some());
        self.gateway.wait().unwrap().code()
    }

    fn notify(&mut self, method: &str, params: Value) {
        self.write(&json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    pub fn write(&mut self, message: &Value) {
        self.stdin().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub fn stdin(&mut self) -> &mut ChildStdin {
        self.gateway.stdin.as_mut().unwrap()
    }

    #[track_caller]
    pub fn receive_notification(&mut self, method: &str) {
        self.receive_until(method, |client| !client.notifications(method).is_empty());
    }

    #[track_caller]
    fn receive_until(&mut self, what: &str, arrived: impl Fn(&Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !arrived(self) {
            let left = deadline.saturating_duration_since(Instant::now());
            assert!(self.receive(left), "the gateway never sent {what}");
        }
    }

    /// Files the next message. Anything else on stdout fails whichever test is running.
    fn receive(&mut self, limit: Duration) -> bool {
        let Ok(line) = self.stdout.recv_timeout(limit) else {
            return false;
        };
        let message: Value =
            serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON on stdout: {line:?}"));
        assert_eq!(message["jsonrpc"], "2.0", "not JSON-RPC: {line}");
        match message["id"].as_u64() {
            Some(id) => drop(self.replies.insert(id, message)),
            None => self.notifications.push(message),
        }
        true
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.gateway.kill();
        let _ = self.gateway.wait();
        if thread::panicking() {
            eprintln!("the gateway's log:\n{:.4000}", self.log());
        }
    }
}

/// Drains a pipe on a thread of its own, so that the gateway never blocks on it.
fn lines_of(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        BufReader::new(pipe)
            .split(b'\n')
            .map_while(Result::ok)
            .try_for_each(|line| sender.send(format!("{}\n", String::from_utf8_lossy(&line))))
    });
    receiver
}
