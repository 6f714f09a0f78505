//! The size of what an upstream server offers and asks for, under a memory cap.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use super::mock::{self, greeting};
use crate::support::memory_cap::*;
use crate::support::{Client, Project, Run, assert_mentions};

pub(super) const ROLE: &str = "[roles.dev]\nservers = ['up']\nprompts = ['*']\nresources = ['*']\n";

fn gateway(project: &Project, table: &str) -> Client {
    project.config(&format!("{table}\n{ROLE}"));
    serve(project, &DEV)
}

#[test]
fn instructions_are_cut_at_64_kib() {
    for size in [64 << 10, 4 << 20] {
        let table = mock::server("up", move |method, exchange| match method {
            "server/discover" => {
                exchange.result(greeting(&"~".repeat(size)));
                None
            }
            _ => Some(exchange),
        });
        let project = Project::new();
        let mut client = gateway(&project, &format!("{table}instructions = true"));
        assert_eq!(client.call("act").text(), "done");
        // The greeting does not wait for a server that it has never heard from.
        drop(client);
        let client = serve(&project, &DEV);
        let instructions = client.greeting["instructions"].as_str().unwrap();
        assert_eq!(instructions.matches('~').count(), 64 << 10);
    }
}

#[test]
fn a_uri_may_be_8_kib_and_encoded_3_times_over() {
    let project = Project::new();
    let mut client = gateway(&project, &mock::server("up", |_, exchange| Some(exchange)));
    let mut read = |uri: &str| client.request("resources/read", json!({"uri": uri}));
    let encoded = |times: usize| format!("docs://a/%{}41", "25".repeat(times - 1));
    let long = |size| padded("docs://a/", size);
    for uri in [long((8 << 10) + 1), long(4 << 20), encoded(4), encoded(4000)] {
        assert_mentions(&format!("{:.100}", read(&uri).error()), &["Unknown resource"]);
    }
    for uri in [long(8 << 10), encoded(3)] {
        assert_eq!(read(&uri).result()["contents"][0]["text"], "read");
    }
}

#[test]
fn a_server_may_ask_for_3_pauses_or_10_empty_rounds() {
    let requests = Arc::new(AtomicUsize::new(0));
    let counted = requests.clone();
    let table = mock::server("up", move |method, exchange| {
        let arguments = &exchange.body["params"]["arguments"];
        let times = arguments["times"].as_u64().unwrap_or(0) as usize;
        if method != "tools/call" || counted.fetch_add(1, SeqCst) >= times {
            return Some(exchange);
        }
        match arguments["way"] == "pause" {
            true => exchange.answer("429 Later\r\nretry-after: 0", ""),
            false => exchange.result(json!({"resultType": "input_required", "requestState": "a"})),
        }
        None
    });
    let project = Project::new();
    let mut client = gateway(&project, &table);
    for (way, limit, fact) in [("pause", 3, "asked for a pause"), ("round", 10, "keeps wanting")] {
        let mut call = |times| client.call_with("act", json!({"way": way, "times": times}));
        assert_mentions(&call(1_000_000).failure(), &[fact]);
        assert_eq!(requests.swap(0, SeqCst), limit + 1);
        assert_eq!(call(limit).text(), "done");
        assert_eq!(requests.swap(0, SeqCst), limit + 1);
    }
}

#[test]
fn a_reply_during_a_sign_in_may_be_1_mib() {
    // The complaint about the resource shows that the reply was read.
    let too_large = "larger than 1048576 bytes";
    for (size, fact) in
        [(1 << 20, "another resource"), ((1 << 20) + 1, too_large), (FAR, too_large)]
    {
        let address = mock::start(move |exchange| match size {
            _ if exchange.line.starts_with("POST") => exchange.answer("401 No", ""),
            FAR => exchange.flood(),
            _ => exchange.answer("200 OK", &(padded(r#"{"resource":"a","b":""#, size - 2) + "\"}")),
        });
        let project = Project::new();
        project
            .config(&format!("[servers.up]\nurl = 'http://{address}/mcp'\noauth = true\n{ROLE}"));
        let login = Run::of(&mut capped(&project, &["login", "up", "--config", "rappmcp.toml"]));
        assert_mentions(login.usage_error(), &[fact]);
    }
}

#[cfg(unix)]
#[test]
fn a_client_may_follow_256_resources() {
    use crate::support::Era;
    use crate::support::upstream::{StandIn, role};

    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy);
    project.config(&(up.table("") + &role("dev", &["up"], "resources = ['*']")));
    let mut client = serve(&project, &DEV);
    let uri = |number: usize| format!("docs://{number}");
    let mut ask = |method, number| client.request(method, json!({"uri": uri(number)}));
    (0..256).for_each(|number| drop(ask("resources/subscribe", number).result().clone()));
    for number in 256..512 {
        assert_mentions(ask("resources/subscribe", number).error(), &["256", "unsubscribe"]);
    }
    ask("resources/unsubscribe", 0).result();
    ask("resources/subscribe", 256).result();

    let mut client = Client::connect(capped(&project, &["serve"]).args(DEV), Era::Modern);
    let uris = json!({"resourceSubscriptions": Vec::from_iter((0..50_000).map(uri))});
    client.send("subscriptions/listen", json!({"notifications": uris}));
    let acknowledged = "notifications/subscriptions/acknowledged";
    client.receive_notification(acknowledged);
    let accepted = &client.notifications(acknowledged)[0]["notifications"];
    assert_eq!(accepted["resourceSubscriptions"], json!(Vec::from_iter((0..256).map(uri))));
    assert_eq!(client.call("act").text(), "up act");
}

#[test]
fn a_servers_message_may_not_hold_millions_of_values() {
    let table = mock::server("up", |_, exchange| {
        let Some(count) = exchange.body["params"]["arguments"]["count"].as_u64() else {
            return Some(exchange);
        };
        let result = format!(
            r#"{{"content":[],"structuredContent":{{"a":[{}0]}}}}"#,
            "0,".repeat(count as usize)
        );
        let reply =
            format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, exchange.body["id"]);
        exchange.answer("200 OK", &reply);
        None
    });
    let project = Project::new();
    let mut client = gateway(&project, &table);
    assert_mentions(&client.call_with("act", json!({"count": 7_000_000})).failure(), &["2097152"]);
    client.call_with("act", json!({"count": 100_000})).structured();
}
