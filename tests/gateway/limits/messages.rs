//! The size and nesting of a message, and the size of a token, under a memory cap.

use std::fs::File;
use std::io::Write;

use serde_json::json;

use crate::support::http::{Pending, Request, Response};
use crate::support::memory_cap::*;
use crate::support::{Era, Run, assert_mentions};

/// The levels that a call has around its `value`.
const OWN_LEVELS: usize = 3;

/// `depth` counts the message's own levels.
fn nested(depth: usize) -> String {
    "[".repeat(depth - OWN_LEVELS) + &"]".repeat(depth - OWN_LEVELS)
}

/// Sends on until the gateway hangs up or all is sent.
fn flooded(request: Request, piece: &[u8]) -> Response {
    let mut pending = request.begin();
    let _ = flood(&mut pending.0, piece);
    pending.response()
}

#[test]
fn a_message_on_stdio_may_be_16_mib_and_127_deep_and_is_refused_under_its_id() {
    let project = sizing_project();
    let mut client = serve(&project, &DEV);
    let call =
        r#""jsonrpc":"2.0","method":"tools/call","params":{"name":"Size","arguments":{"value":"#;
    let id_first = (format!("{{\"id\":900,{call}"), "}}}");
    let id_last = (format!("{{{call}"), "}},\"id\":900}");
    for (before, after) in [&id_first, &id_last] {
        write!(client.stdin(), "{before}\"").unwrap();
        flood(client.stdin(), &[b'x'; 1 << 20]).unwrap();
        writeln!(client.stdin(), "\"{after}").unwrap();
        assert_mentions(&client.reply(900).0["error"].to_string(), &["-32600", "16 MiB"]);
    }

    let (before, after) = id_last;
    let mut send = |value: &str| {
        writeln!(client.stdin(), "{before}{value}{after}").unwrap();
        client.reply(900)
    };
    let room = (16 << 20) - before.len() - after.len() - 2;
    let text = |size| format!("\"{}\"", "x".repeat(size));
    for (value, limit) in
        [(text(room + 1), "16 MiB"), (nested(128), "128"), (nested(1_000_000), "128")]
    {
        assert_mentions(&send(&value).0["error"].to_string(), &["-32600", limit]);
    }
    assert_eq!(send(&nested(127)).text(), "1");
    assert_eq!(send(&text(room)).text(), room.to_string());
}

#[test]
fn a_message_on_http_may_be_4_mib_and_127_deep() {
    let project = sizing_project();
    let gateway = serve_http(&project);
    let token = project.issue(&["--role", "dev"]);
    for era in [Era::Legacy, Era::Modern] {
        let client = gateway.connect(era, &token);
        let post = |name, value: &str| client.bare("POST").header(name, value);
        let chunk = format!("10000\r\n{}\r\n", " ".repeat(0x1_0000));
        for request in
            [post("Content-Length", &FAR.to_string()), post("Transfer-Encoding", "chunked")]
        {
            assert_mentions(&flooded(request, chunk.as_bytes()).expect(413), &["4.0 MiB"]);
        }
        post("Content-Length", "4194305").send().expect(413);

        let with_value = |value: &str| {
            let request = client.calling("Size", json!({"value": null}));
            let body = request.body.replace("null", value);
            request.body(body)
        };
        for depth in [128, 1_000_000] {
            assert_mentions(&with_value(&nested(depth)).send().expect(400), &["limit of 128"]);
        }
        assert_eq!(with_value(&nested(127)).send().reply().text(), "1");

        let room = (4 << 20) - with_value("\"\"").body.len();
        let full = || with_value(&format!("\"{}\"", "x".repeat(room)));
        for request in [full(), full().chunked()] {
            assert_eq!(request.send().reply().text(), room.to_string());
        }
    }
}

#[test]
fn a_token_may_be_16_kib() {
    let project = sizing_project();
    let gateway = serve_http(&project);
    let issue = |task| project.issue(&["--role", "dev", "--task-id", &"x".repeat(task)]);
    let token = issue(((16 << 10) - issue(1).len()) * 3 / 4 - 3);
    assert!(((16 << 10) - 16..=16 << 10).contains(&token.len()), "{}", token.len());

    let greet = |token: &str| gateway.client(Era::Modern, token).greeting().send();
    for size in [(16 << 10) + 1, 100 << 10] {
        assert_mentions(&greet(&"x".repeat(size)).expect(401), &["16 KiB"]);
    }
    let start = "POST /mcp HTTP/1.1\r\nAuthorization: Bearer ";
    let mut endless = Pending::raw(gateway.port, start);
    assert!(flood(&mut endless.0, &[b'x'; 1 << 16]).is_err(), "the gateway read it all");
    assert_eq!(endless.response().status, 431);
    assert_eq!(gateway.connect(Era::Modern, &token).names(), ["Size"]);

    let from_file = ["tools", "--json", "--config", "rappmcp.toml", "--token-file", "token"];
    project.write("token", &token);
    assert_eq!(Run::of(&mut capped(&project, &from_file)).names(), ["Size"]);
    sparse(&project, "token");
    let refused = Run::of(&mut capped(&project, &from_file));
    assert_mentions(refused.usage_error(), &["limit of 64.0 KiB"]);
    let mut inspect = capped(&project, &["token", "inspect", "--config", "rappmcp.toml"]);
    inspect.stdin(File::open(project.path("token")).unwrap());
    assert_mentions(&Run::of(&mut inspect).refusal(), &["16 KiB"]);
}
