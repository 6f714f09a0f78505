//! How much a server may list, and how many may use it, under a memory cap.

use serde_json::{Value, json};

use crate::limits::mock;
use crate::limits::servers::ROLE;
use crate::support::http::AUTH;
use crate::support::issuer::{Key, issuer_table};
use crate::support::memory_cap::*;
use crate::support::upstream::{StandIn, role};
use crate::support::{Client, Era, Project, assert_mentions, eventually};

const ENDLESS: usize = usize::MAX / 2;

/// A server whose list has `count` items, each with a description of `bytes`.
fn listing(wanted: &'static str, count: usize, bytes: usize) -> String {
    let (key, page) = (key_of(wanted), (1 << 20) / (bytes + 200) + 1);
    let table = mock::server("up", move |method, exchange| {
        if method != wanted {
            return Some(exchange);
        }
        let first = exchange.body["params"]["cursor"].as_str().map_or(0, |it| it.parse().unwrap());
        let end = count.min(first + page);
        let item = |number| {
            let mut item = json!({"name": format!("n{number}"), "description": "x".repeat(bytes)});
            match key {
                "tools" => item["inputSchema"] = json!({"type": "object"}),
                "resources" => item["uri"] = format!("docs://{number}").into(),
                "resourceTemplates" => {
                    item["uriTemplate"] = format!("docs://{number}/{{a}}").into()
                }
                _ => {}
            }
            item
        };
        let next = (end < count).then(|| end.to_string());
        exchange.result(json!({key: Value::from_iter((first..end).map(item)), "nextCursor": next}));
        None
    });
    format!("{table}start_timeout = 160\n{ROLE}")
}

fn key_of(method: &'static str) -> &'static str {
    match method {
        "resources/templates/list" => "resourceTemplates",
        _ => method.trim_end_matches("/list"),
    }
}

fn count(client: &mut Client, method: &'static str) -> usize {
    client.request(method, json!({})).result()[key_of(method)].as_array().unwrap().len()
}

#[test]
#[ignore = "slow"]
fn a_list_may_have_10_000_items_and_16_mib() {
    let methods = ["tools/list", "prompts/list", "resources/list", "resources/templates/list"];
    let by_number = methods.map(|method| (method, 10_000, 1));
    // An item takes some bytes beside its description.
    let by_size = ("tools/list", 16, (1 << 20) - 100);
    for (method, limit, bytes) in by_number.into_iter().chain([by_size]) {
        for items in [limit, limit + 1, ENDLESS] {
            let project = Project::new();
            project.config(&listing(method, items, bytes));
            let mut client = serve(&project, &DEV);
            if items == limit {
                eventually("all are listed", || count(&mut client, method) == limit);
            } else {
                client.await_log(&[&format!("over 10000 {} or 16 MiB", key_of(method))]);
                assert_eq!(count(&mut client, method), 0);
            }
        }
    }
}

#[test]
#[ignore = "slow"]
fn a_roles_clients_may_follow_1024_resources_of_a_server() {
    let project = Project::new();
    project.keygen();
    let up = StandIn::command(&project, "up", Era::Legacy);
    project.config(&format!("{AUTH}{}{}", up.table(""), role("dev", &["up"], "resources = ['*']")));
    let (gateway, token) = (serve_http(&project), project.issue(&["--role", "dev"]));
    let clients = [(); 5].map(|()| gateway.connect(Era::Legacy, &token));
    let ask = |method, number: usize| {
        let uri = json!({"uri": format!("docs://{number}")});
        clients[(number / 256).min(4)].message(method, uri).send().reply()
    };
    (0..1024).for_each(|number| drop(ask("resources/subscribe", number).result().clone()));
    for number in 1024..2048 {
        assert_mentions(ask("resources/subscribe", number).error(), &["1024 subscriptions"]);
    }
    ask("resources/unsubscribe", 0).result();
    eventually("there is room", || ask("resources/subscribe", 1024).0.get("result").is_some());
}

#[test]
#[ignore = "slow"]
fn a_url_keeps_the_sessions_of_1024_subjects() {
    let secret = "a shared secret of more than thirty-two bytes";
    let project = Project::new().with_env("SHARED", secret);
    let issuer = issuer_table(
        "outside",
        "secret_env = 'SHARED'\nrole_map = { staff = 'dev', boss = 'admin' }",
    );
    let up = mock::server("up", |_, exchange| Some(exchange));
    let roles =
        "[roles.dev]\nservers = ['up']\nstate_per_subject = true\n[roles.admin]\noperate = 'view'";
    project.config(&format!("{issuer}{up}{roles}"));
    let (gateway, key) = (serve_http(&project), Key::secret(secret));
    let token = |subject: usize, role| {
        key.token("outside", json!({"sub": subject.to_string(), "role": role}))
    };
    let servers = gateway.request("GET", "/admin/api/servers");
    let servers = servers.header("Authorization", &format!("Bearer {}", token(0, "boss")));
    for (subjects, kept) in [(0..1023, 1023), (1023..1024, 1024), (1024..2048, 1024)] {
        for subject in subjects {
            assert_eq!(
                gateway.client(Era::Modern, &token(subject, "staff")).call("act").text(),
                "done"
            );
        }
        // One more lists the server's tools.
        assert_eq!(servers.clone().send().json()[0]["instances"], kept + 1);
    }
}

#[test]
#[ignore = "slow"]
fn a_caller_may_have_256_open_questions() {
    let up = mock::server("up", |method, exchange| {
        if method != "tools/call" || exchange.body["params"].get("inputResponses").is_some() {
            return Some(exchange);
        }
        let form = json!({"type": "object", "properties": {"name": {"type": "string"}}});
        let question = json!({"message": "Who?", "requestedSchema": form});
        let asked = json!({"only": {"method": "elicitation/create", "params": question}});
        exchange.result(json!({"resultType": "input_required", "inputRequests": asked}));
        None
    });
    let project = Project::new();
    let role = "[roles.dev]\nservers = ['up']\nconcurrency = 300";
    project.config(&format!("concurrency = 300\n{up}elicitation = true\n{role}"));
    let mut client = serve_asking(&project, Era::Modern);
    let states =
        Vec::from_iter((0..1024).map(|_| client.call("act").result()["requestState"].clone()));
    let mut answer = |newer: usize| {
        let (state, responses) = (&states[1023 - newer], json!({"only": {"action": "decline"}}));
        client.request(
            "tools/call",
            json!({"name": "act", "requestState": state, "inputResponses": responses}),
        )
    };
    assert_mentions(answer(256).error(), &["has expired"]);
    assert_eq!(answer(255).text(), "done");
}
