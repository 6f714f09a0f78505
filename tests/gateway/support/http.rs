//! A gateway on a loopback port, its tokens, and a blocking client for both protocol eras.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use super::reply::{Reply, tool_names};
use super::{Client, Era, PATIENCE, Project, Run, eventually};

/// The part of a config that names the key which `Project::keygen` writes.
pub const AUTH: &str = "[auth]\nkey_file = '../config/key.pem'\n";

impl Project {
    pub fn keygen(&self) {
        self.run(&["token", "keygen", "--out", "../config/key.pem"]).success();
    }

    /// Runs `token issue` with these further arguments, such as `["--role", "dev"]`.
    #[track_caller]
    pub fn issue(&self, args: &[&str]) -> String {
        let mut issue = self.rappmcp(&["token", "issue", "--config", "rappmcp.toml"]);
        Run::of(issue.args(args)).success().trim().to_owned()
    }

    /// Serves `rappmcp.toml` over HTTP, with these further arguments.
    #[track_caller]
    pub fn serve_http(&self, args: &[&str]) -> Gateway {
        let serve = ["serve", "--config", "rappmcp.toml", "--http", "127.0.0.1:0"];
        Gateway::start(self.rappmcp(&serve).args(args))
    }
}

pub struct Gateway {
    /// For its log, its pid and its exit.
    pub process: Client,
    pub port: u16,
}

impl Gateway {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let mut process = Client::start(command, Era::Legacy);
        let listening = regex::Regex::new(r"listening on http://127\.0\.0\.1:(\d+)/mcp").unwrap();
        eventually("the gateway listens", || listening.is_match(process.log()));
        let port = listening.captures(process.log()).unwrap()[1].parse().unwrap();
        Self { process, port }
    }

    pub fn request(&self, method: &str, path: &str) -> Request {
        Request::new(self.port, method, path)
    }

    pub fn get(&self, path: &str) -> Response {
        self.request("GET", path).send()
    }

    /// A client of `/mcp` that has said nothing yet. An empty token sends no `Authorization`.
    pub fn client(&self, era: Era, token: &str) -> HttpClient {
        let (path, token) = ("/mcp".to_owned(), token.to_owned());
        HttpClient { port: self.port, era, path, token, session: None, capabilities: json!({}) }
    }

    #[track_caller]
    pub fn connect(&self, era: Era, token: &str) -> HttpClient {
        self.client(era, token).open()
    }

    /// `POST /token`
    pub fn exchange(&self, parent: &str, fields: &[(&str, &str)]) -> Response {
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        form.append_pair("subject_token", parent).extend_pairs(fields);
        let request = self.request("POST", "/token").body(form.finish());
        request.header("Content-Type", "application/x-www-form-urlencoded").send()
    }

    /// Sends a signal, such as `TERM`.
    pub fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.process.pid());
        Run::of(Command::new("sh").args(["-c", &script])).success();
    }
}

/// Each request has a connection of its own, so that threads can share a client.
#[derive(Clone)]
pub struct HttpClient {
    port: u16,
    era: Era,
    pub path: String,
    pub token: String,
    pub session: Option<String>,
    capabilities: Value,
}

impl HttpClient {
    pub fn at(self, path: &str) -> Self {
        Self { path: path.to_owned(), ..self }
    }

    pub fn taking_questions(self) -> Self {
        Self { capabilities: json!({"elicitation": {"form": {}}}), ..self }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self.clone() }
    }

    /// Makes the handshake, where the protocol has one.
    #[track_caller]
    pub fn open(mut self) -> Self {
        if self.era == Era::Legacy {
            let mut response = self.greeting().send();
            response.reply().result();
            self.session = response.header("mcp-session-id").map(Into::into);
            assert_eq!(self.notify("notifications/initialized", json!({})).status, 202);
        }
        self
    }

    /// `initialize` or `server/discover`.
    pub fn greeting(&self) -> Request {
        let client = json!({"name": "tests", "version": "1"});
        let params = json!({"protocolVersion": "2025-11-25", "capabilities": self.capabilities, "clientInfo": client});
        match self.era {
            Era::Legacy => self.message("initialize", params),
            Era::Modern => self.message("server/discover", json!({})),
        }
    }

    #[track_caller]
    pub fn list(&self) -> Value {
        self.message("tools/list", json!({})).send().reply().result().clone()
    }

    #[track_caller]
    pub fn names(&self) -> Vec<String> {
        tool_names(&self.list())
    }

    #[track_caller]
    pub fn call(&self, name: &str) -> Reply {
        self.call_with(name, json!({}))
    }

    #[track_caller]
    pub fn call_with(&self, name: &str, arguments: Value) -> Reply {
        self.calling(name, arguments).send().reply()
    }

    pub fn calling(&self, name: &str, arguments: Value) -> Request {
        self.message("tools/call", json!({"name": name, "arguments": arguments}))
    }

    /// Opens the stream that carries `list_changed`.
    pub fn listen(&self) -> Response {
        let filter = json!({"notifications": {"toolsListChanged": true}});
        match self.era {
            Era::Legacy => self.bare("GET").send(),
            Era::Modern => self.message("subscriptions/listen", filter).send(),
        }
    }

    pub fn notify(&self, method: &str, params: Value) -> Response {
        let message = json!({"jsonrpc": "2.0", "method": method, "params": params});
        self.bare("POST").body(message.to_string()).send()
    }

    /// A JSON-RPC request with an id that no other has.
    pub fn message(&self, method: &str, params: Value) -> Request {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1_000);
        self.message_with_id(NEXT_ID.fetch_add(1, Ordering::Relaxed), method, params)
    }

    pub fn message_with_id(&self, id: u64, method: &str, mut params: Value) -> Request {
        let mut request = self.bare("POST");
        if self.era == Era::Modern {
            let meta = &mut params["_meta"];
            meta["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
            meta["io.modelcontextprotocol/clientInfo"] = json!({"name": "tests", "version": "1"});
            meta["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
            request = request.header("Mcp-Method", method);
            if let Some(name) = params["name"].as_str() {
                request = request.header("Mcp-Name", name);
            }
        }
        let message = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        request.body(message.to_string())
    }

    /// A request with this client's headers and no body.
    pub fn bare(&self, verb: &str) -> Request {
        let version = if self.era == Era::Modern { "2026-07-28" } else { "2025-11-25" };
        let mut request = Request::new(self.port, verb, &self.path)
            .header("Accept", "application/json, text/event-stream")
            .header("Content-Type", "application/json")
            .header("MCP-Protocol-Version", version);
        if !self.token.is_empty() {
            request = request.header("Authorization", &format!("Bearer {}", self.token));
        }
        self.session.iter().fold(request, |request, id| request.header("Mcp-Session-Id", id))
    }
}

#[derive(Clone)]
pub struct Request {
    port: u16,
    line: String,
    headers: Vec<(String, String)>,
    pub body: String,
}

impl Request {
    pub fn new(port: u16, method: &str, path: &str) -> Self {
        let line = format!("{method} {path} HTTP/1.1");
        let request = Self { port, line, headers: Vec::new(), body: String::new() };
        request.header("Host", &format!("127.0.0.1:{port}")).header("Connection", "close")
    }

    /// Adds or replaces a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn body(self, body: String) -> Self {
        let length = body.len().to_string();
        Self { body, ..self }.header("Content-Length", &length)
    }

    /// Sends the body as one chunk, with no length ahead of it.
    pub fn chunked(mut self) -> Self {
        self.headers.retain(|(name, _)| name != "Content-Length");
        self.body = format!("{:x}\r\n{}\r\n0\r\n\r\n", self.body.len(), self.body);
        self.header("Transfer-Encoding", "chunked")
    }

    /// Returns once the headers of the answer have come.
    #[track_caller]
    pub fn send(self) -> Response {
        self.begin().response()
    }

    /// Returns without waiting for an answer.
    #[track_caller]
    pub fn begin(self) -> Pending {
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        Pending::raw(self.port, &format!("{}\r\n{headers}\r\n{}", self.line, self.body))
    }
}

/// Dropping it hangs up.
pub struct Pending(pub TcpStream);

impl Pending {
    #[track_caller]
    pub fn raw(port: u16, text: &str) -> Self {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        // A refusal may come, and close the connection, before all has been sent.
        let _ = stream.write_all(text.as_bytes());
        Self(stream)
    }

    #[track_caller]
    pub fn response(self) -> Response {
        let mut stream = BufReader::new(self.0);
        let lines = stream.by_ref().lines().map(Result::unwrap);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let status = head.first().expect("no answer").split(' ').nth(1).unwrap().parse().unwrap();
        Response { status, head, stream, unread: Vec::new(), ended: false }
    }
}

/// Its body is read as it is asked for. Dropping it hangs up.
pub struct Response {
    pub status: u16,
    head: Vec<String>,
    stream: BufReader<TcpStream>,
    unread: Vec<u8>,
    ended: bool,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.iter().filter_map(|line| line.split_once(": "));
        headers.find(|(other, _)| other.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// The rest of the body, once it has ended.
    #[track_caller]
    pub fn text(&mut self) -> String {
        while self.receive() {}
        String::from_utf8_lossy(&self.unread).into_owned()
    }

    /// The body of an answer that must have this status.
    #[track_caller]
    pub fn expect(&mut self, status: u16) -> String {
        let text = self.text();
        assert_eq!(self.status, status, "{text}");
        text
    }

    #[track_caller]
    pub fn json(&mut self) -> Value {
        serde_json::from_str(&self.expect(200)).unwrap()
    }

    /// The JSON-RPC response, past any notifications.
    #[track_caller]
    pub fn reply(&mut self) -> Reply {
        if self.header("content-type") != Some("text/event-stream") {
            let text = self.text();
            let message = serde_json::from_str(&text);
            return Reply(message.unwrap_or_else(|_| panic!("{}: {text}", self.status)));
        }
        let reply = std::iter::from_fn(|| self.event()).find(|it| it.get("method").is_none());
        Reply(reply.expect("the stream ended with no reply"))
    }

    /// The next message of an event stream, or `None` at its end.
    pub fn event(&mut self) -> Option<Value> {
        loop {
            while let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                let line: Vec<u8> = self.unread.drain(..=end).collect();
                let data = line.strip_prefix(b"data:").map(<[u8]>::trim_ascii);
                if let Some(data) = data.filter(|data| !data.is_empty()) {
                    return Some(serde_json::from_slice(data).unwrap());
                }
            }
            self.receive().then_some(())?;
        }
    }

    /// The id of a stream's first event, from which it can be resumed.
    #[track_caller]
    pub fn first_event_id(mut self) -> String {
        loop {
            let text = String::from_utf8_lossy(&self.unread);
            if let Some(id) = text.lines().find_map(|line| line.strip_prefix("id:")) {
                return id.trim().to_owned();
            }
            assert!(self.receive(), "no event has an id");
        }
    }

    /// Reads one chunk, or all of a body that has a length.
    fn receive(&mut self) -> bool {
        if self.ended {
            return false;
        }
        let chunked = self.header("transfer-encoding").is_some();
        let length = if chunked {
            let mut lines = self.stream.by_ref().lines().map(Result::unwrap);
            let size = lines.find(|line| !line.is_empty());
            size.map_or(0, |size| u64::from_str_radix(&size, 16).unwrap())
        } else {
            self.header("content-length").map_or(0, |length| length.parse().unwrap())
        };
        self.ended = !chunked || length == 0;
        self.stream.by_ref().take(length).read_to_end(&mut self.unread).unwrap();
        true
    }
}
