//! `brainstem_chat`, against a scripted server on loopback.

use std::net::{TcpListener, TcpStream};

use serde_json::json;

use crate::support::{Agent, Orchestrator, Project, assert_mentions, assert_omits};

const CHAT: &str = "brainstem_chat";
const ANSWER: &str = r#"{"response": "Hello ✓", "agent_logs": "noise"}"#;

#[test]
fn the_url_comes_from_the_flag_the_role_or_in_drop_in_mode_the_variable() {
    let brainstem = Orchestrator::start();
    let at = |path: &str| format!("{}/{path}", brainstem.url);
    let plain = Project::new();
    plain.agent("agents", Agent::named("Hello"));
    assert_eq!(plain.tools(&["agents"]).names(), ["Hello"]);

    let project = Project::new().with_env("RAPPMCP_BRAINSTEM_URL", &at("variable"));
    project.agent("agents", Agent::named("Hello"));
    project.dev_role(&format!("chat_url = '{}'\n[roles.other]\nfolders = ['agents']", at("role/")));
    assert_eq!(project.tools_of("other").names(), ["Hello"]);
    let (drop_in, role) = (["--path", "agents"], ["--config", "rappmcp.toml", "--role", "dev"]);
    let flag = ["--chat-url", &at("flag")];
    for (args, source) in [
        (drop_in.to_vec(), "variable"),
        ([&drop_in[..], &flag].concat(), "flag"),
        (role.to_vec(), "role"),
        ([&role[..], &flag].concat(), "flag"),
    ] {
        brainstem.will_answer(200, ANSWER);
        let called = project.run(&[&["call", CHAT, r#"{"user_input": "Hi"}"#], &args[..]].concat());
        assert_eq!(called.success(), "Hello ✓\n");
        assert_eq!(brainstem.only_request().route, format!("POST /{source}/chat"));
    }
    assert_mentions(project.tools(&["agents", "--chat-url", "nonsense"]).usage_error(), &["URL"]);
}

#[test]
fn a_question_carries_its_session_and_secret_and_a_failure_names_its_cause() {
    let brainstem = Orchestrator::start();
    let project = Project::new().with_env("BRAINSTEM_SECRET", "s3cret");
    let settings = format!("chat_url = '{}'\npass_env = ['BRAINSTEM_SECRET']", brainstem.url);
    let mut client = project.serve_dev(&settings, []);
    let question = json!({"user_input": "Say \"hi\"\nnow", "session_id": "7"});
    brainstem.will_answer(200, ANSWER);
    assert_eq!(client.call_with(CHAT, question.clone()).text(), "Hello ✓");
    let request = brainstem.only_request();
    assert_eq!((&request.body, request.brainstem_secret.as_deref()), (&question, Some("s3cret")));

    for (status, body, facts) in [
        (400, r#"{"error": "no model"}"#, ["400", "no model"]),
        (500, r#"{"error": {"code": "quota"}}"#, ["500", "quota"]),
        (200, "<html>", ["200", "is it a Brainstem?"]),
        (307, "", ["307", "no `response`"]),
    ] {
        brainstem.will_answer(status, body);
        let failure = client.call_with(CHAT, question.clone()).failure();
        assert_mentions(&failure, &facts);
        assert_omits(&failure, &["s3cret"]);
        assert_eq!(brainstem.only_request().route, "POST /chat");
    }
    assert_mentions(&client.call(CHAT).failure(), &["user_input"]);
    assert!(brainstem.requests().is_empty());
}

#[test]
fn a_dead_brainstem_is_named() {
    // Nothing listens on a connection's own port, and no other test can take it.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connection = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let url = format!("http://{}", connection.local_addr().unwrap());
    let project = Project::new();
    let mut client = project.serve_dev(&format!("chat_url = '{url}'"), []);
    let failure = client.call_with(CHAT, json!({"user_input": "Hi"})).failure();
    assert_mentions(&failure, &[&url, "did not answer", "Start it"]);
}

#[test]
fn a_role_without_network_or_the_secret_still_chats() {
    let brainstem = Orchestrator::start();
    let project = Project::new().with_env("BRAINSTEM_SECRET", "s3cret");
    let fetch = format!("import urllib.request\nurllib.request.urlopen({:?})", brainstem.url);
    let settings = format!("chat_url = '{}'\nnetwork = false", brainstem.url);
    let mut client = project.serve_dev(&settings, [Agent::new("Fetch", &fetch)]);
    if cfg!(target_os = "linux") {
        assert_mentions(&client.call("Fetch").failure(), &["network"]);
    }
    brainstem.will_answer(200, ANSWER);
    assert_eq!(client.call_with(CHAT, json!({"user_input": "Hi"})).text(), "Hello ✓");
    let request = brainstem.only_request();
    assert_eq!((request.body, request.brainstem_secret), (json!({"user_input": "Hi"}), None));
}
