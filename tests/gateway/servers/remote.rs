//! A server at a URL: its credential, its sessions and its redirects.

use std::collections::HashSet;

use serde_json::json;

use crate::support::http::AUTH;
use crate::support::upstream::*;
use crate::support::{Agent, Era, Project, assert_mentions, assert_omits, eventually};

const BEARER: &str = "bearer_env = 'UP_TOKEN'";

#[test]
fn each_tenant_sends_its_own_token_in_a_session_for_each_role() {
    let project = Project::new().with_env("UP_TOKEN", "of-the-gateway");
    project.keygen();
    project.agent("agents", Agent::environment());
    let up = StandIn::command(&project, "up", Era::Legacy).on_http();
    let mut config = format!("sandbox = 'best-effort'\n{AUTH}{}", up.table(BEARER));
    config += &role("dev", &["up"], "network = false");
    config += &role("ops", &["up"], "folders = ['agents']\npass_env = ['UP_*']");
    for (tenant, env) in
        [("acme", "UP_TOKEN=of-acme\nUP_REGION=eu"), ("globex", "UP_TOKEN=of-globex"), ("bare", "")]
    {
        project.write(&format!("../config/{tenant}.env"), env);
        config += &format!(
            "[tenants.{tenant}]\nroles = ['dev', 'ops']\nenv_file = '../config/{tenant}.env'\n"
        );
    }
    project.config(&config);
    let mut gateway = project.serve_http(&[]);
    let connect = |tenant: &str, role: &str| {
        gateway.connect(Era::Legacy, &project.issue(&["--tenant", tenant, "--role", role]))
    };

    let mut sessions = HashSet::new();
    for (tenant, role) in [("acme", "dev"), ("acme", "dev"), ("acme", "ops"), ("globex", "dev")] {
        let client = connect(tenant, role);
        assert_eq!(client.call("act").text(), "up act");
        let headers = up.events("tools/call").pop().unwrap()["headers"].clone();
        assert_eq!(headers["authorization"], format!("Bearer of-{tenant}"));
        sessions.insert(headers["mcp-session-id"].as_str().unwrap().to_owned());
        let received = json!([up.events("http"), up.events("tools/call")]).to_string();
        assert_omits(&received, &[&client.token, &client.session.unwrap()]);
    }
    assert_eq!(sessions.len(), 3);
    let env = connect("acme", "ops").call("Env").structured();
    assert_eq!((env.get("UP_TOKEN"), &env["UP_REGION"]), (None, &json!("eu")));
    assert_eq!(connect("bare", "dev").names().len(), 0);

    project.replace("../config/acme.env", "UP_TOKEN=of-acme-renewed");
    let client = connect("acme", "dev");
    eventually("the new token is sent", || {
        client.call("act");
        up.events("tools/call").pop().unwrap()["headers"]["authorization"]
            == "Bearer of-acme-renewed"
    });
    gateway.process.await_log(&["UP_TOKEN"]);
    assert_omits(gateway.process.log(), &["of-acme", "of-globex"]);
    assert_omits(&json!(up.events("http")).to_string(), &["of-the-gateway"]);
}

#[test]
fn a_server_with_no_credential_gets_none() {
    let project = Project::new();
    project.keygen();
    let up = StandIn::command(&project, "up", Era::Modern).on_http();
    project.config(&format!("{AUTH}{}{}", up.table(""), role("dev", &["up"], "")));
    let gateway = project.serve_http(&[]);
    let client = gateway.connect(Era::Modern, &project.issue(&["--role", "dev"]));
    let call = client.calling("act", json!({})).header("Cookie", "of-the-caller");
    assert_eq!(call.send().reply().text(), "up act");
    let received = json!(up.events("http")).to_string();
    assert_omits(&received, &["authorization", "of-the-caller", &client.token]);
}

#[test]
fn a_redirect_is_followed_only_within_the_origin() {
    let project = Project::new().with_env("UP_TOKEN", "own-token");
    let [up, other] =
        ["up", "other"].map(|it| StandIn::command(&project, it, Era::Modern).on_http());
    up.script(json!({"redirect": "/moved"}));
    project.config(&(up.table(BEARER) + &role("dev", &["up"], "")));
    let mut client = project.serve("dev");
    assert_eq!(client.call("act").text(), "up act");
    let last = up.events("tools/call").pop().unwrap();
    assert_eq!(last["path"], "/moved");
    assert_eq!(last["headers"]["authorization"], "Bearer own-token");

    for target in [other.url().unwrap(), "/mcp"] {
        up.script(json!({"redirect": target}));
        client.call("act").failure();
        let listed = project.tools_of("dev");
        assert_eq!(listed.names().len(), 0);
        assert_mentions(&listed.stderr, &["redirect"]);
        assert_omits(&listed.stderr, &["own-token"]);
    }
    assert_eq!((up.calls().len(), other.events("http").len()), (1, 0));
}

#[test]
fn a_forgotten_session_is_opened_again_and_the_call_runs_once() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy).on_http();
    let mut client = serve(&project, &up, "");
    client.call_with("act", json!({"forget": true})).text();
    let next = json!({"after": "forgetting"});
    assert_eq!(client.call_with("act", next.clone()).text(), "up act");
    assert_eq!((up.arrivals(&next), up.events("initialize").len()), (1, 2));
}

#[test]
fn a_refusal_names_its_http_status() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Modern).on_http();
    let mut client = serve(&project, &up, "");
    for status in [401, 400, 404] {
        await_recovery(&mut client);
        let failure = client.call_with("act", json!({"status": status})).failure();
        assert_mentions(&failure, &[&status.to_string()]);
    }
}
