//! A person confirms a call, and that confirms nothing else.

use std::fs;

use serde_json::{Value, json};

use crate::support::http::{AUTH, HttpClient};
use crate::support::{Agent, Client, Era, Project, assert_mentions, assert_omits, in_both_eras};

const NOT_VALID: &str = "has been used, has expired, or is for another";
const DECLINED: &str = "did not approve";
const AUDIT: &str = "[audit]\npath = '../cache/audit.jsonl'";

/// Appends its `to` argument to the file that [`runs`] reads.
fn recording(name: &str) -> Agent {
    Agent::new(name, "print(args['to'], file=open(data('runs'), 'a'), flush=True)\nreturn 'done'")
        .metadata("'parameters': {'properties': {'to': {}, 'key': {}}}")
}

fn guarded(settings: &str) -> Project {
    let project = Project::new();
    project.agent("agents", recording("Deploy"));
    project.agent("agents", recording("Destroy"));
    project.dev_role(&format!("approve = ['De*']\nbind = {{ key = 'hush' }}\n{settings}"));
    project
}

fn runs(project: &Project) -> String {
    fs::read_to_string(project.data("dev", "runs")).unwrap_or_default()
}

fn start(project: &Project) -> Client {
    let serve = ["serve", "--config", "rappmcp.toml", "--role", "dev"];
    Client::start(&mut project.rappmcp(&serve), Era::Legacy)
}

/// The params of a call from a modern client that can ask.
fn call(tool: &str, to: &str) -> Value {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "tests", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
    });
    json!({"name": tool, "arguments": {"to": to}, "_meta": meta})
}

/// Adds the person's answer to the question in `asked`.
#[track_caller]
fn answering(mut call: Value, asked: &Value, action: &str) -> Value {
    assert_eq!(asked["resultType"], "input_required", "{asked}");
    call["requestState"] = asked["requestState"].clone();
    call["inputResponses"] = json!({"approval": {"action": action, "content": {}}});
    call
}

fn ask(client: &mut Client) -> Value {
    client.request("tools/call", call("Deploy", "staging")).result().clone()
}

#[test]
fn a_modern_approval_is_good_once_for_its_tool_and_arguments() {
    let project = guarded("");
    let mut client = start(&project);
    let staging = || call("Deploy", "staging");
    for (repeated, action, why) in [
        (staging(), "decline", DECLINED),
        (staging(), "cancel", DECLINED),
        (staging(), "maybe", DECLINED),
        (call("Deploy", "prod"), "accept", NOT_VALID),
        (call("Destroy", "staging"), "accept", NOT_VALID),
    ] {
        let asked = ask(&mut client);
        let reply = client.request("tools/call", answering(repeated, &asked, action));
        assert_mentions(&reply.failure(), &[why]);
        let second_try = client.request("tools/call", answering(staging(), &asked, "accept"));
        assert_mentions(&second_try.failure(), &[NOT_VALID]);
    }

    let asked = ask(&mut client);
    let approved = answering(staging(), &asked, "accept");
    let (mut made_up, mut unasked) = (approved.clone(), approved.clone());
    made_up["requestState"] = json!("made-up");
    assert_mentions(&client.request("tools/call", made_up).failure(), &[NOT_VALID]);
    unasked.as_object_mut().unwrap().remove("requestState");
    assert_eq!(client.request("tools/call", unasked).result()["resultType"], "input_required");
    assert_eq!(runs(&project), "");

    let both = [(); 2].map(|()| client.send("tools/call", approved.clone()));
    let replies = both.map(|id| client.reply(id));
    assert_eq!(replies.iter().filter(|it| it.result()["isError"] == true).count(), 1);
    assert_mentions(&client.request("tools/call", approved).failure(), &[NOT_VALID]);
    assert_eq!(runs(&project), "staging\n");

    let asked = ask(&mut client);
    project.agent("agents", recording("Deploy").on_import("EDITED = True"));
    let outdated = client.request("tools/call", answering(staging(), &asked, "accept"));
    assert_mentions(&outdated.failure(), &[NOT_VALID]);
    assert_eq!(runs(&project), "staging\n");
}

#[test]
fn the_question_shows_all_that_was_sent_and_nothing_that_is_bound() {
    let project = guarded("");
    let reply = start(&project).request("tools/call", call("Deploy", "日本\u{202e}dorp\nOK?"));
    let question = &reply.result()["inputRequests"]["approval"];
    assert_eq!(question["method"], "elicitation/create");
    let text = question["params"]["message"].as_str().unwrap();
    assert_mentions(text, &["Deploy", "role dev", r#""to": "日本\u{202e}dorp\nOK?""#]);
    assert_omits(&reply.0.to_string(), &["hush"]);
}

#[test]
fn an_older_client_is_asked_during_each_call() {
    let project = guarded(AUDIT);
    let mut client = start(&project);
    let greeting = json!({
        "protocolVersion": "2025-11-25",
        "capabilities": {"elicitation": {}},
        "clientInfo": {"name": "tests", "version": "1"},
    });
    client.request("initialize", greeting).result();
    client.write(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    let answer =
        |id: u64, action| json!({"jsonrpc": "2.0", "id": id, "result": {"action": action}});
    let error = json!({"jsonrpc": "2.0", "id": 3, "error": {"code": -1, "message": "no screen"}});
    let answers = [
        vec![answer(0, "accept")],
        // The first of these replays the approval above.
        vec![answer(0, "accept"), answer(1, "decline")],
        vec![answer(2, "cancel")],
        vec![error],
    ];
    // The gateway numbers its own requests from 0, so these calls keep clear of that.
    for (number, answers) in (0..).zip(answers) {
        let params = json!({"name": "Deploy", "arguments": {"to": "staging"}});
        let id = 100 + number;
        client
            .write(&json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}));
        let question = client.reply(number).0;
        assert_eq!(question["method"], "elicitation/create");
        assert_mentions(question["params"]["message"].as_str().unwrap(), &["Deploy", "staging"]);
        assert_eq!(runs(&project).is_empty(), number == 0);
        answers.iter().for_each(|answer| client.write(answer));
        match number {
            0 => assert_eq!(client.reply(id).text(), "done"),
            _ => assert_mentions(&client.reply(id).failure(), &[DECLINED]),
        }
    }
    assert_eq!(runs(&project), "staging\n");
    let trail = project.read("../cache/audit.jsonl");
    let outcome = |line| serde_json::from_str::<Value>(line).unwrap()["outcome"].clone();
    let outcomes: Value = trail.lines().take(5).map(outcome).collect();
    assert_eq!(outcomes, json!(["approval_asked", null, "ok", "approval_asked", "not_approved"]));
}

#[test]
fn a_client_that_cannot_ask_is_refused_with_the_reason() {
    in_both_eras(|project| {
        let agents = [recording("Deploy"), Agent::named("Free")];
        let mut client = project.serve_dev("approve = ['Deploy']", agents);
        let refusal = client.call_with("Deploy", json!({"to": "staging"})).failure();
        assert_mentions(&refusal, &["Deploy was not run", "approval", "elicitation"]);
        assert_eq!(runs(&project), "");
        assert_eq!(client.call("Free").text(), "Free");
    });
}

#[cfg(unix)]
#[test]
fn call_asks_on_a_terminal_and_refuses_without_one() {
    use crate::support::{Run, python};
    const TYPE_INTO_A_TERMINAL: &str = "import os, subprocess, sys
keyboard, terminal = os.openpty()
os.write(keyboard, sys.argv[1].encode())
sys.exit(subprocess.call(sys.argv[2:], stdin=terminal))";

    let project = guarded("");
    let call = ["call", "Deploy", r#"{"to": "staging"}"#, "--config", "rappmcp.toml", "--role=dev"];
    let typing = |answer| {
        let mut command = project.command(python());
        command.args(["-c", TYPE_INTO_A_TERMINAL, answer, env!("CARGO_BIN_EXE_rappmcp")]);
        Run::of(command.args(call))
    };
    assert_mentions(&project.run(&call).refusal(), &["approval", "no terminal"]);
    assert_mentions(&typing("\n").refusal(), &[r#""to": "staging""#, DECLINED]);
    assert_eq!(runs(&project), "");
    assert_eq!(typing("yes\n").success().trim(), "done");
    assert_eq!(runs(&project), "staging\n");
}

#[test]
fn over_http_an_approval_is_good_only_for_the_caller_that_was_asked() {
    let others = "[roles.ops]\nextends = 'dev'\nstate = 'dev'\n[http]\nsessions = false";
    let project = guarded(&format!("{others}\n{AUTH}"));
    project.keygen();
    let gateway = project.serve_http(&[]);
    let caller = |flags: &[&str]| gateway.client(Era::Modern, &project.issue(flags));
    let send = |client: &HttpClient, params: Value| {
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        client.calling("Deploy", json!({})).body(message.to_string()).send().reply()
    };
    let approval_for = |client: &HttpClient| {
        let asked = send(client, call("Deploy", "staging"));
        answering(call("Deploy", "staging"), asked.result(), "accept")
    };

    let owner = caller(&["--role=dev", "--subject=a"]);
    let approved = approval_for(&owner);
    for other in [["--role=dev", "--subject=b"], ["--role=ops", "--subject=a"]] {
        assert_mentions(&send(&caller(&other), approved.clone()).failure(), &[NOT_VALID]);
    }
    for elsewhere in ["--task-id=2", "--session-id=2"] {
        let other = caller(&["--role=dev", "--subject=a", elsewhere]);
        assert_mentions(&send(&other, approval_for(&owner)).failure(), &[NOT_VALID]);
    }
    let older = gateway.connect(Era::Legacy, &owner.token);
    let refusal = older.call_with("Deploy", json!({"to": "staging"})).failure();
    assert_mentions(&refusal, &["approval", "sessions = false"]);
    assert_eq!(runs(&project), "");

    assert_eq!(send(&owner, approved.clone()).text(), "done");
    assert_mentions(&send(&owner, approved).failure(), &[NOT_VALID]);
    assert_eq!(runs(&project), "staging\n");
}

#[test]
fn a_confirmation_has_a_required_field_which_only_false_turns_down() {
    in_both_eras(|project| {
        project.agent("agents", recording("Deploy"));
        project.agent(
            "agents",
            Agent::new("Ask", "import rappmcp\nreturn str(bool(rappmcp.ask('Sure?')))"),
        );
        project.dev_role("approve = ['Deploy']");
        let mut client = project.serve_asking("dev");
        for (content, is_yes) in [
            (json!({"approve": true}), true),
            (json!({}), true),
            (json!({"approve": false}), false),
        ] {
            let answer = json!({"action": "accept", "content": content});
            let (deployed, first) = client.call_answering("Deploy", json!({"to": "a"}), &answer);
            let (said, second) = client.call_answering("Ask", json!({}), &answer);
            assert_eq!([deployed.result()["isError"] != true, said.text() == "True"], [is_yes; 2]);
            for form in [&first[0]["requestedSchema"], &second[0]["requestedSchema"]] {
                assert_eq!(
                    (&form["required"], &form["properties"]["approve"]["type"]),
                    (&json!(["approve"]), &json!("boolean"))
                );
            }
        }
    });
}
