//! A loopback HTTP server that makes its answers as they are asked for, so they can be of any size.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use serde_json::{Value, json};

use crate::support::memory_cap::{FAR, flood};

pub struct Exchange {
    /// Such as `POST /mcp HTTP/1.1`.
    pub line: String,
    pub body: Value,
    stream: TcpStream,
}

impl Exchange {
    fn read(stream: TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(&stream);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        let length = head.iter().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
        let body = serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default();
        Some(Self { line: head.into_iter().next()?, body, stream })
    }

    /// `status` may be followed by lines of headers.
    pub fn answer(mut self, status: &str, body: &str) {
        self.head(status, body.len());
        let _ = self.stream.write_all(body.as_bytes());
    }

    pub fn result(self, mut result: Value) {
        result.as_object_mut().unwrap().entry("resultType").or_insert("complete".into());
        let reply = json!({"jsonrpc": "2.0", "id": self.body["id"], "result": result});
        self.answer("200 OK", &reply.to_string());
    }

    /// Answers with [`FAR`] bytes.
    pub fn flood(mut self) {
        self.head("200 OK", FAR);
        let _ = flood(&mut self.stream, &[b' '; 1 << 16]);
    }

    /// The gateway may have hung up.
    fn head(&mut self, status: &str, length: usize) {
        let headers = "connection: close\r\ncontent-type: application/json\r\ncontent-length";
        let head = format!("HTTP/1.1 {status}\r\n{headers}: {length}\r\n\r\n");
        let _ = self.stream.write_all(head.as_bytes());
    }
}

/// Gives its address.
pub fn start(serve: impl Fn(Exchange) + Send + Sync + 'static) -> String {
    let (listener, serve) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(serve));
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || Exchange::read(stream).map(&*serve));
        }
    });
    address
}

/// The table of a server with the one tool `act`. `serve` gives back what it leaves to the usual.
pub fn server(
    name: &str,
    serve: impl Fn(&str, Exchange) -> Option<Exchange> + Send + Sync + 'static,
) -> String {
    let address = start(move |exchange| {
        let method = exchange.body["method"].as_str().unwrap_or_default().to_owned();
        let Some(exchange) = serve(&method, exchange) else { return };
        let result = match &*method {
            "server/discover" => greeting(""),
            "tools/list" => json!({"tools": [{"name": "act", "inputSchema": {"type": "object"}}]}),
            "tools/call" => json!({"content": [{"type": "text", "text": "done"}]}),
            "resources/read" => {
                json!({"contents": [{"uri": exchange.body["params"]["uri"], "text": "read"}]})
            }
            _ => json!({}),
        };
        exchange.result(result);
    });
    format!("[servers.{name}]\nurl = 'http://{address}/mcp'\n")
}

pub fn greeting(instructions: &str) -> Value {
    json!({
        "capabilities": {"tools": {}, "prompts": {}, "resources": {}},
        "supportedVersions": ["2026-07-28"],
        "instructions": instructions,
    })
}
