//! The audit trail, trace context and JSON logs.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::tenants::*;
use crate::support::{Agent, Client, Era, Project, assert_mentions, assert_omits};

const LOG: &str = "../config/audit.jsonl";
const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";

fn sha256(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn serve_audited(project: &Project) -> Client {
    project.connect(&["serve", "--config", "rappmcp.toml", "--role", "dev", "--audit", LOG])
}

#[test]
fn a_line_says_who_ran_which_source_and_holds_no_arguments() {
    let project = two_tenants();
    configure(&project, &Settings { dev: "delegates = ['dev', 'ops']", ..<_>::default() });
    let mut gateway = project.serve_http(&[]);
    let root = token(&project, "acme", &["--subject", "bot", "--session-id", "s1"]);
    let delegate = |parent: &str, role| {
        let answer = gateway.exchange(parent, &[("role", role), ("task_id", "t1")]).json();
        answer["access_token"].as_str().unwrap().to_owned()
    };
    let child = delegate(&root, "dev");
    let grandchild = delegate(&child, "ops");
    let client = gateway.connect(Era::Modern, &grandchild);
    client.call_with("Echo", json!({"text": "private words", "a": 1})).text();

    let jti = |token: &str| {
        jsonwebtoken::dangerous::insecure_decode_claims::<Value>(token).unwrap()["jti"].clone()
    };
    let [start, end]: [Value; 2] = trail(&project).try_into().unwrap();
    let mut expected = json!({
        "v": 1, "time": start["time"], "event": "start", "call_id": start["call_id"],
        "tenant": "acme", "role": "ops", "issuer": "rappmcp", "subject": "bot",
        "task_id": "t1", "session_id": "s1",
        "delegated_by": [{"role": "dev", "jti": jti(&child)}, {"role": "dev", "jti": jti(&root)}],
        "tool": "Echo", "source_sha256": sha256(&project.read("agents/echo_agent.py")),
        "arguments_sha256": sha256(r#"{"a":1,"text":"private words"}"#),
        "worktree": project.path("srv/acme"),
        "trace_id": null, "reason": null, "outcome": null, "duration_ms": null,
    });
    assert_eq!(start, expected);
    humantime::parse_rfc3339(start["time"].as_str().unwrap()).unwrap();
    (expected["event"], expected["outcome"]) = (json!("end"), json!("ok"));
    expected["time"] = end["time"].clone();
    expected["duration_ms"] = end["duration_ms"].as_u64().unwrap().into();
    assert_eq!(end, expected);
    assert_omits(gateway.process.log(), &["private words", &root, &child, &grandchild]);
}

#[test]
fn each_way_that_a_call_ends_has_its_outcome() {
    let project = Project::new();
    let schema = "'parameters': {'type': 'object', 'properties': {'n': {'type': 'integer'}}}";
    for agent in [
        Agent::named("Secret"),
        Agent::named("Typed").metadata(schema),
        Agent::new("Raise", "raise ValueError('private words')"),
        Agent::new("Crash", "os._exit(3)"),
        Agent::new("Slow", "time.sleep(60)"),
    ] {
        project.agent("agents", agent);
    }
    project.dev_role("deny = ['Sec*']\nrate = '3/h'\ntimeouts = { Slow = 0.2 }");
    let mut client = serve_audited(&project);
    let forged = format!("x\n{{\"v\":1}}{}", "é".repeat(500));

    for (tool, event, outcome, reason) in [
        ("Secret", "refused", "hidden", "`Sec*` in `deny`"),
        ("Missing", "refused", "absent", "no source"),
        (&forged, "refused", "absent", "no source"),
        ("Typed", "refused", "denied", "schema"),
        ("Raise", "end", "error", "null"),
        ("Crash", "end", "crash", "3"),
        ("Slow", "end", "timeout", "0.2"),
        ("Raise", "refused", "rate_limited", "`rate`"),
    ] {
        let reply = client.call_with(tool, json!({"n": "private words"}));
        if ["hidden", "absent"].contains(&outcome) {
            reply.assert_unknown_tool(tool);
        }
        let line = trail(&project).pop().unwrap();
        assert_eq!([&line["event"], &line["outcome"], &line["subject"]], [event, outcome, "local"]);
        assert_mentions(&line["reason"].to_string(), &[reason]);
        assert!(line["tool"].as_str().unwrap().len() <= 128);
    }
    assert_eq!(trail(&project).len(), 8 + 3);
    assert_omits(&project.read(LOG), &["private words"]);
}

#[test]
fn arguments_are_recorded_on_request_but_never_bound_ones() {
    let project = Project::new().with_env("SA_AUTH_TOKEN", "bound-secret");
    let schema = "'parameters': {'type': 'object', 'properties': {'key': {'type': 'string'}}}";
    let settings =
        format!("bind.key = '{{auth_token}}'\n[audit]\npath = '{LOG}'\narguments = true");
    let agent = Agent::new("Bound", "return args['key']").metadata(schema);
    let mut client = project.serve_dev(&settings, [agent]);
    assert_eq!(client.call_with("Bound", json!({"text": "hi"})).text(), "bound-secret");
    assert_eq!(trail(&project)[0]["arguments"], json!({"text": "hi"}));
    assert_omits(&project.read(LOG), &["bound-secret"]);
}

#[test]
fn a_call_is_recorded_before_it_runs_and_refused_if_that_fails() {
    let project = two_tenants();
    project.agent("agents", holder());
    project.agent("agents", Agent::marking("Mark"));
    configure(&project, &Settings { dev: "rate = '2/h'", ..<_>::default() });
    let gateway = project.serve_http(&[]);
    let [acme, _] = clients(&project, &gateway, Era::Modern);
    let held = acme.calling("Hold", json!({"label": "held"})).begin();
    await_held(&project, "acme", "held");
    assert_eq!(trail(&project).pop().unwrap()["event"], "start");
    release(&project, "acme", "held");
    held.response().reply().text();

    fs::remove_file(project.path(LOG)).unwrap();
    fs::create_dir(project.path(LOG)).unwrap();
    assert_mentions(&acme.call("Mark").failure(), &["was not run", "audit log"]);
    assert!(!data(&project, "acme", "Mark.ran").exists());
    gateway.get("/readyz").expect(503);
    let second = project.run(&["serve", "--config", "rappmcp.toml", "--http", "127.0.0.1:0"]);
    assert_mentions(second.usage_error(), &["cannot write the audit log", "audit.jsonl"]);

    fs::remove_dir(project.path(LOG)).unwrap();
    acme.call("Mark").text();
    assert!(data(&project, "acme", "Mark.ran").exists());
    gateway.get("/readyz").expect(200);
}

#[cfg(unix)]
#[test]
fn the_trail_follows_a_rotation() {
    use std::os::unix::fs::PermissionsExt;

    let project = Project::new();
    project.agent("agents", Agent::named("Ping"));
    project.dev_role("");
    let mut client = serve_audited(&project);
    let (log, old) = (project.path(LOG), project.path("../config/old.jsonl"));
    let rename = || fs::rename(&log, &old).unwrap();
    let truncate = || fs::write(&log, "").unwrap();
    let rename_and_create = || [rename(), truncate()][0];
    client.call("Ping").text();
    assert_eq!(log.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    for rotate in [&rename as &dyn Fn(), &rename_and_create, &truncate] {
        rotate();
        client.call("Ping").text();
        assert_eq!(trail(&project).len(), 2);
        assert_eq!(lines_in(&project, "../config/old.jsonl").len(), 2);
    }
}

#[test]
fn many_gateways_append_whole_lines_to_one_file() {
    let project = Project::new();
    project.agent("agents", Agent::named("Ping"));
    project.dev_role("[audit]\narguments = true");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let mut client = serve_audited(&project);
                // Longer than any buffer that might split a line.
                let long = json!({"text": "x".repeat(20_000)});
                let calls: Vec<_> =
                    (0..10).map(|_| client.begin_call("Ping", long.clone())).collect();
                calls.into_iter().for_each(|id| drop(client.reply(id).text()));
            });
        }
    });
    let mut events = BTreeMap::<_, Vec<_>>::new();
    for line in trail(&project) {
        events.entry(line["call_id"].to_string()).or_default().push(line["event"].clone());
    }
    assert_eq!(events.len(), 40);
    assert!(events.values().all(|events| *events == ["start", "end"]), "{events:?}");
}

#[test]
fn a_traceparent_reaches_the_call_and_its_audit_line() {
    let project = two_tenants();
    project.agent("agents", Agent::new("Trace", "return os.environ.get('TRACEPARENT', 'none')"));
    let gateway = project.serve_http(&[]);
    let parent = format!("00-{TRACE}-b7ad6b7169203331-01");
    let (other, zeros) =
        (parent.replace(TRACE, &"1".repeat(32)), parent.replace(TRACE, &"0".repeat(32)));

    for era in [Era::Legacy, Era::Modern] {
        let [acme, _] = clients(&project, &gateway, era);
        let plain = || acme.calling("Trace", json!({}));
        let in_meta = json!({"name": "Trace", "_meta": {"traceparent": parent}});
        for (request, seen, trace_id) in [
            (plain().header("traceparent", &parent), &*parent, json!(TRACE)),
            (
                acme.message("tools/call", in_meta).header("traceparent", &other),
                &parent,
                json!(TRACE),
            ),
            (plain(), "none", Value::Null),
            (plain().header("traceparent", "00-$(id)"), "none", Value::Null),
            (plain().header("traceparent", &zeros), "none", Value::Null),
        ] {
            assert_eq!(request.send().reply().text(), seen);
            assert_eq!(trail(&project).pop().unwrap()["trace_id"], trace_id);
        }
    }
}

#[test]
fn json_logs_hold_one_object_a_line_whatever_a_tool_prints() {
    let project = two_tenants();
    project.agent(
        "agents",
        Agent::new(
            "Noisy",
            r#"print('a "b"\nlast words', file=sys.stderr, flush=True); os._exit(3)"#,
        ),
    );
    let mut gateway = project.serve_http(&["--log-format", "json"]);
    let [acme, _] = clients(&project, &gateway, Era::Modern);
    acme.call("Noisy").failure();
    gateway.process.await_log(&["listening on", "Noisy", "last words"]);
    for line in gateway.process.log().lines() {
        let entry: Value = serde_json::from_str(line).expect(line);
        let fields = ["timestamp", "level", "message", "target"];
        assert!(fields.iter().all(|field| entry[field].is_string()), "{line}");
    }
}
