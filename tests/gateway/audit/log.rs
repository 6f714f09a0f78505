//! What strangers' text does to a line, which call a line is about, and a log that takes no lines.

use std::fs;

use serde_json::{Value, json};

use crate::support::tenants::*;
use crate::support::{Agent, Era, Project, Run, assert_mentions, assert_omits};

const MISLEADING: &str = "a\u{9b}2J\u{202e}b\u{2028}c\u{200b}\u{7f}\u{e0041}";

#[test]
fn characters_that_steer_a_display_are_escaped_and_read_back_the_same() {
    for format in ["text", "json"] {
        let project = Project::new();
        project.agent("agents", Agent::named("Quiet"));
        project.dev_role("[audit]\npath = '../config/audit.jsonl'\narguments = true");
        project.write(&format!("agents/{MISLEADING}_agent.py"), "broken(");
        let mut client = project.connect(&[
            "serve",
            "--config",
            "rappmcp.toml",
            "--role",
            "dev",
            "--log-format",
            format,
        ]);
        let arguments = json!({MISLEADING: MISLEADING, "plain": "é日本語"});
        client.call_with("Quiet", arguments.clone()).text();
        client.call(MISLEADING).assert_unknown_tool(MISLEADING);
        client.await_log(&["SyntaxError"]);

        let lines = trail(&project);
        assert_eq!((&lines[0]["arguments"], &lines[2]["tool"]), (&arguments, &json!(MISLEADING)));
        let written = project.read("../config/audit.jsonl");
        assert_mentions(&written, &[r"a\u009b2J\u202eb", "é日本語"]);
        for text in [&written, client.log()] {
            assert_omits(
                text,
                &["\u{9b}", "\u{202e}", "\u{2028}", "\u{200b}", "\u{7f}", "\u{e0041}"],
            );
        }
    }
}

#[test]
fn a_calls_log_lines_have_its_tenant_its_role_and_its_id_in_the_audit_trail() {
    let project = two_tenants();
    project.agent("agents", Agent::new("Talk", "print('hello')\nos._exit(3)"));
    let serve = ["serve", "--config", "rappmcp.toml", "--role", "dev", "--tenant", "acme"];
    let mut client = project.connect(&[&serve[..], &["--log-format", "json"]].concat());
    client.call("Talk").failure();
    client.await_log(&["Talk printed", "without an answer"]);
    let id = &trail(&project)[0]["call_id"];
    let about_it = client.log().lines().filter(|line| line.contains("Talk "));
    let spans: Vec<_> =
        about_it.map(|line| serde_json::from_str::<Value>(line).unwrap()["span"].clone()).collect();
    let span = json!({"name": "call", "tenant": "acme", "role": "dev", "id": id});
    assert_eq!(spans, [span.clone(), span]);
}

#[test]
fn an_audit_log_that_blocks_refuses_calls_and_holds_up_nothing_else() {
    let project = two_tenants();
    project.agent("agents", Agent::marking("Mark"));
    let mut gateway = project.serve_http(&[]);
    let [acme, _] = clients(&project, &gateway, Era::Modern);
    assert_eq!(acme.call_with("Echo", json!({"text": "before"})).text(), "before");

    let log = project.path("../config/audit.jsonl");
    fs::remove_file(&log).unwrap();
    Run::of(project.command("mkfifo").arg(&log)).success();
    let call = acme.calling("Mark", json!({})).begin();
    assert_eq!(gateway.get("/healthz").expect(200), "ok\n");
    assert_eq!(acme.names(), ["Echo", "Mark"]);
    gateway.get("/readyz").expect(503);
    assert_mentions(&call.response().reply().failure(), &["was not run", "audit log"]);
    assert!(!data(&project, "acme", "Mark.ran").exists());
    gateway.signal("TERM");
    assert_eq!(gateway.process.exit_code(), Some(0));
}

#[test]
fn a_signal_to_stop_names_the_calls_that_it_waits_for_and_a_second_ends_them() {
    let project = two_tenants();
    project.agent("agents", holder());
    let mut gateway = project.serve_http(&[]);
    let [acme, _] = clients(&project, &gateway, Era::Modern);
    let _call = acme.calling("Hold", json!({"label": "long"})).begin();
    await_held(&project, "acme", "long");
    gateway.signal("TERM");
    let id = trail(&project)[0]["call_id"].as_str().unwrap().to_owned();
    gateway.process.await_log(&["in flight: Hold as acme/dev (running", &id]);
    gateway.signal("TERM");
    assert_eq!(gateway.process.exit_code(), Some(0));
    assert_eq!(trail(&project).last().unwrap()["outcome"], "cancelled");
}

#[cfg(unix)]
#[test]
fn what_a_server_or_a_kept_worker_prints_has_the_id_of_its_latest_call() {
    use crate::support::upstream::{StandIn, serving};

    let project = Project::new();
    project.agent("agents", Agent::new("Talk", "print(args['stderr'][0], flush=True)"));
    let up = StandIn::command(&project, "up", Era::Modern);
    let role = format!(
        "[roles.dev]\nfolders = [{{ path = 'agents', reuse = true }}]\n{}",
        serving(&["up"])
    );
    project.config(&format!("audit.path = '../config/audit.jsonl'\n{}{role}", up.table("")));
    let mut client = project.connect(&["serve", "--config", "rappmcp.toml", "--role", "dev"]);
    for (number, tool) in ["act", "act", "Talk", "Talk"].into_iter().enumerate() {
        let words = format!("words{number}");
        client.call_with(tool, json!({"stderr": [words, 1]})).text();
        client.await_log(&[&words]);
        let id = trail(&project).pop().unwrap()["call_id"].as_str().unwrap().to_owned();
        assert_mentions(
            client.log().lines().find(|it| it.contains(&words)).unwrap(),
            &["tenant=default", &id],
        );
    }
}
