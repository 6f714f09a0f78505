//! An orchestrator on loopback that records each request and answers from a script.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

#[derive(Debug)]
pub struct Request {
    /// The method and the target, such as `GET /api/questions/7`.
    pub route: String,
    pub authorization: Option<String>,
    pub brainstem_secret: Option<String>,
    pub body: Value,
}

#[derive(Default)]
struct Exchanges {
    requests: Vec<Request>,
    script: VecDeque<(u16, String)>,
}

pub struct Orchestrator {
    pub url: String,
    exchanges: Arc<Mutex<Exchanges>>,
}

impl Orchestrator {
    /// The body of every answer that was not scripted.
    pub const DONE: &str = r#"{"ok":true}"#;

    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let exchanges = Arc::<Mutex<Exchanges>>::default();
        let shared = Arc::clone(&exchanges);
        thread::spawn(move || listener.incoming().for_each(|one| serve(one.unwrap(), &shared)));
        Self { url, exchanges }
    }

    /// Adds an answer to the script, which requests use up in order.
    pub fn will_answer(&self, status: u16, body: &str) {
        self.exchanges.lock().unwrap().script.push_back((status, body.to_owned()));
    }

    /// The requests that came since the last time of asking.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.exchanges.lock().unwrap().requests)
    }

    #[track_caller]
    pub fn only_request(&self) -> Request {
        let mut requests = self.requests();
        assert_eq!(requests.len(), 1, "{requests:#?}");
        requests.remove(0)
    }
}

fn serve(mut stream: TcpStream, exchanges: &Mutex<Exchanges>) {
    let request = read_request(&stream);
    let mut exchanges = exchanges.lock().unwrap();
    exchanges.requests.push(request);
    let (status, body) = exchanges.script.pop_front().unwrap_or((200, Orchestrator::DONE.into()));
    let headers =
        format!("location: /moved\r\nconnection: close\r\ncontent-length: {}", body.len());
    // The gateway hangs up on a body that is too long.
    let _ = write!(stream, "HTTP/1.1 {status} Scripted\r\n{headers}\r\n\r\n{body}");
}

fn read_request(stream: &TcpStream) -> Request {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map(Result::unwrap);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| {
        let mut headers = head.iter().filter_map(|line| line.split_once(": "));
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_owned())
    };
    let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();
    Request {
        route: head[0].trim_end_matches(" HTTP/1.1").to_owned(),
        authorization: header("authorization"),
        brainstem_secret: header("x-brainstem-secret"),
        body: if body.is_empty() { Value::Null } else { serde_json::from_slice(&body).unwrap() },
    }
}
