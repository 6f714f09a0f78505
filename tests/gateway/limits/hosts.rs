//! What a call under a host list may send and reach, under a memory cap. Every host is on loopback.

use std::io::{self, Write};
use std::net::TcpListener;
use std::thread;

use serde_json::json;

use super::mock;
use crate::support::memory_cap::*;
use crate::support::snippets::{Bench, Snippets};
use crate::support::tenants::lines_in;
use crate::support::{Client, assert_mentions, eventually};

fn gateway(bench: &Bench, hosts: &[String]) -> Client {
    bench.roles(&format!("dev: network = {hosts:?}"));
    serve(&bench.project, &["--config=../roles.toml", "--role=dev", "--audit=../audit.jsonl"])
}

fn listener() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

fn connect(address: &str) -> String {
    format!("socket.create_connection({address:?}.split(':'))")
}

#[test]
fn a_sender_waits_for_a_host_that_does_not_read() {
    let (bench, (host, address)) = (Bench::new(), listener());
    let mut client = gateway(&bench, std::slice::from_ref(&address));
    for head in [
        "raw\n".to_owned(),
        format!("PUT / HTTP/1.1\r\nHost: {address}\r\nContent-Length: {FAR}\r\n\r\n"),
    ] {
        let stalled = bench.project.data("dev", "stalled");
        let code = format!(
            "import select
ours, left, piece = {}, {FAR}, bytes(1 << 16)
ours.sendall({head:?}.encode())
while left:
    if not select.select([], [ours], [], 0.2)[1]: data('stalled').touch()
    else: left -= ours.send(piece[:left])
ours.recv(12)",
            connect(&address)
        );
        let id = client.begin_call("Eval", json!({ "code": code }));
        thread::scope(|scope| {
            scope.spawn(|| {
                let (mut stream, _) = host.accept().unwrap();
                eventually("the sender waits", || stalled.exists());
                let mut all = io::Read::take(&stream, (head.len() + FAR) as u64);
                assert_eq!(io::copy(&mut all, &mut io::sink()).unwrap(), (head.len() + FAR) as u64);
                stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
            });
            assert_eq!(client.reply(id).text(), "b'HTTP/1.1 204'");
        });
        std::fs::remove_file(stalled).unwrap();
    }
}

#[test]
fn a_first_line_may_be_64_kib_and_a_head_128_kib() {
    let (bench, address) = (Bench::new(), mock::start(|it| it.answer("200 OK", "")));
    let mut client = gateway(&bench, std::slice::from_ref(&address));
    let mut send = |start: &str, size: usize, end: &str| {
        let filler = size - start.len() - end.len();
        client.value(&format!(
            "ours = {}
try:
    ours.sendall({start:?}.encode())
    for done in range(0, {filler}, 1 << 20): ours.sendall(b'x' * min(1 << 20, {filler} - done))
    ours.sendall({end:?}.encode())
except OSError: pass
try: answer = ours.recv(12)
except OSError: answer = b''
answer",
            connect(&address)
        ))
    };
    let rest = format!("Host: {address}\r\n\r\n");
    let after_path = format!(" HTTP/1.1\r\n{rest}");
    for size in [128 << 10, FAR] {
        assert_mentions(&send("GET /", size, &after_path), &["b''", "greeting cannot be read"]);
    }
    assert_eq!(send("GET /", (64 << 10) + rest.len(), &after_path), "b'HTTP/1.1 200'");

    let (start, end) = ("GET / HTTP/1.1\r\nLong: ", format!("\r\n{rest}"));
    for size in [1 << 20, FAR] {
        assert_eq!(send(start, size, &end), "b'HTTP/1.1 431'");
    }
    assert_eq!(send(start, 128 << 10, &end), "b'HTTP/1.1 200'");
}

#[test]
fn the_trail_has_64_hosts_and_64_refusals_and_the_caller_is_told_8() {
    let bench = Bench::new();
    let (listeners, addresses): (Vec<_>, Vec<_>) = (0..300).map(|_| listener()).unzip();
    let (listed, unlisted) = addresses.split_at(150);
    let mut client = gateway(&bench, listed);
    for count in [64, 150] {
        let code = format!(
            "reached = 0
for address in {:?}:
    try: socket.create_connection(address.split(':')).close(); reached += 1
    except OSError: pass
reached",
            [&listed[..count], &unlisted[..count]].concat()
        );
        let told = client.value(&code);
        assert!(told.starts_with(&count.to_string()), "{told}");
        let (refused, _) = told.split_once(" and 56 more").unwrap();
        assert_eq!(refused.matches("127.0.0.1").count(), 8);
        let end = lines_in(&bench.project, "../audit.jsonl").pop().unwrap();
        assert_eq!(["hosts", "blocked"].map(|it| end[it].as_array().unwrap().len()), [64; 2]);
    }
    drop(listeners);
}
