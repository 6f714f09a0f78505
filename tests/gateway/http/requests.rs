//! What an HTTP request must be like to reach a tool.

use std::io::Read;

use serde_json::json;

use crate::support::http::{AUTH, Pending};
use crate::support::{Agent, Era, Project, assert_mentions, assert_omits};

const METADATA: &str = "/.well-known/oauth-protected-resource";

/// `Secret` is hidden from `dev`, and leaves its mark in the same folder whoever calls it.
fn project(settings: &str) -> Project {
    let project = Project::new();
    project.keygen();
    project.agent("agents", Agent::named("Open"));
    project.agent("agents", Agent::marking("Secret"));
    let admin = "[roles.admin]\nfolders = ['agents']\nstate = 'dev'";
    project.dev_role(&format!("deny = ['Secret']\n{admin}\n{AUTH}{settings}"));
    project
}

#[test]
fn lists_are_private_and_no_shape_of_request_reaches_a_hidden_tool() {
    let project = project("");
    let gateway = project.serve_http(&[]);
    let [admin, dev] = ["admin", "dev"].map(|role| project.issue(&["--role", role]));
    for era in [Era::Legacy, Era::Modern] {
        assert_eq!(gateway.connect(era, &admin).names(), ["Open", "Secret"]);
        let client = gateway.connect(era, &dev);
        assert_eq!(client.names(), ["Open"]);
        assert_eq!(client.call("Open").text(), "Open");
        client.call("Secret").assert_unknown_tool("Secret");

        let [open, secret] = ["Open", "Secret"].map(|name| client.calling(name, json!({})));
        let two_names = |names| open.body.replace(r#""name":"Open""#, names);
        for body in [
            format!("[{},{}]", open.body, secret.body),
            two_names(r#""name":"Open","name":"Secret""#),
            two_names(r#""name":"Secret","name":"Open""#),
            secret.body,
        ] {
            let answer = open.clone().header("Mcp-Name", "Open").body(body).send().text();
            assert_omits(&answer, &[r#""text":"Secret""#]);
        }
    }
    assert!(!project.data("dev", "Secret.ran").exists());

    let admin = gateway.connect(Era::Modern, &admin);
    assert_eq!(admin.list()["cacheScope"], "private");
    admin.calling("Secret", json!({})).header("Mcp-Name", "Open").send().expect(400);
    assert_eq!(admin.call("Secret").text(), "Secret");
    assert!(project.data("dev", "Secret.ran").exists());
}

#[test]
fn silent_connections_are_closed_while_others_are_served() {
    let project = project("");
    let gateway = project.serve_http(&[]);
    let silent =
        ["", "POST /mcp HTTP/1.1\r\nHost: 127"].map(|text| Pending::raw(gateway.port, text));
    let token = project.issue(&["--role", "dev"]);
    assert_eq!(gateway.connect(Era::Modern, &token).call("Open").text(), "Open");
    for Pending(mut stream) in silent {
        stream.read_to_end(&mut Vec::new()).expect("the gateway hangs up");
    }
    gateway.get("/healthz").expect(200);
}

#[test]
fn hosts_and_origins_are_checked_and_the_metadata_follows_the_public_url() {
    let (direct, proxied) = (
        project(""),
        project(
            "[http]\npublic_url = 'https://mcp.example/mcp'\nallowed_origins = ['https://app.example']",
        ),
    );
    let gateways = [&direct, &proxied].map(|project| project.serve_http(&[]));
    let tokens = [&direct, &proxied].map(|project| project.issue(&["--role", "dev"]));
    let greet = |index: usize, name, value| {
        gateways[index].client(Era::Modern, &tokens[index]).greeting().header(name, value).send()
    };
    for (name, value, statuses) in [
        ("Host", "localhost:8080", [200, 200]),
        ("Host", "mcp.example", [403, 200]),
        ("Host", "gateway.default.svc:8080", [403, 200]),
        ("Host", "rebound.example", [403, 403]),
        ("Origin", "http://localhost:6274", [200, 403]),
        ("Origin", "https://app.example", [403, 200]),
        ("Origin", "https://foreign.example", [403, 403]),
        ("Origin", "null", [403, 403]),
    ] {
        assert_eq!([0, 1].map(|index| greet(index, name, value).status), statuses, "{value}");
    }
    assert_mentions(&greet(0, "Host", "gateway").expect(403), &["public_url"]);
    assert_mentions(&greet(0, "Origin", "https://app.example").expect(403), &["allowed_origins"]);
    gateways[0]
        .request("POST", "/token")
        .header("Origin", "https://app.example")
        .send()
        .expect(403);
    gateways[0].request("GET", "/readyz").header("Host", "gateway").send().expect(200);
    let preflight = gateways[1].request("OPTIONS", "/mcp").header("Origin", "https://app.example");
    assert_eq!(preflight.send().header("access-control-allow-origin"), Some("https://app.example"));

    let origins = [format!("http://127.0.0.1:{}", gateways[0].port), "https://mcp.example".into()];
    for (gateway, origin) in gateways.iter().zip(origins) {
        for path in ["/mcp", "/mcp/dev", "/mcp/no/such"] {
            let mut response = gateway.client(Era::Legacy, "").at(path).greeting().send();
            response.expect(401);
            let challenge = format!("Bearer resource_metadata=\"{origin}{METADATA}{path}\"");
            assert_eq!(response.header("www-authenticate"), Some(&*challenge));
            let metadata = gateway.get(&format!("{METADATA}{path}")).json();
            assert_eq!(metadata["resource"], format!("{origin}{path}"));
            assert_eq!(metadata.get("authorization_servers"), None);
        }
    }
}
