//! The size of what goes with a call, under a memory cap.

use serde_json::{Value, json};

use crate::support::memory_cap::*;
use crate::support::{Agent, Era, Project, assert_mentions, assert_omits};

#[test]
fn a_question_may_be_64_kib() {
    let project = Project::new();
    let perform = "
        import rappmcp
        try:
            return rappmcp.ask('?' * args['size'], {'name': str}).action
        except rappmcp.CannotAsk as why:
            return str(why)";
    project.agent("agents", Agent::new("Ask", perform).on_import(LIFT_OWN_CAP));
    project.dev_role("");
    let mut client = serve_asking(&project, Era::Legacy);
    let mut ask = |size: usize| {
        let answer = json!({"action": "decline"});
        let (reply, asked) = client.call_answering("Ask", json!({"size": size}), &answer);
        (reply.text(), asked.len())
    };
    for size in [64 << 10, FAR] {
        let (why, asked) = ask(size);
        assert_mentions(&why, &["over 64 KiB"]);
        assert_eq!(asked, 0);
    }
    // Its form counts too.
    assert_eq!(ask((64 << 10) - 150), ("decline".to_owned(), 1));
}

#[test]
fn text_of_1_mib_is_read_as_json() {
    let project = Project::new();
    let list = "{'type': 'array'}";
    let parameters = format!("{{'type': 'object', 'properties': {{'a': {list}, 'b': {list}}}}}");
    let agent = Agent::new("Count", "return len(args['a']) + len(args['b'])");
    project.agent("agents", agent.metadata(&format!("'parameters': {parameters}")));
    project.dev_role("");
    let mut client = serve(&project, &DEV);
    let mut count = |a: &str, b: &str| client.call_with("Count", json!({"a": a, "b": b}));
    let spaced = |size: usize| format!("[0{}]", " ".repeat(size - 3));
    let half = spaced(1 << 19);
    // Seven million values would not fit under the cap.
    for over in [spaced((1 << 19) + 1), format!("[{}0]", "0,".repeat(7_000_000))] {
        let why = count(&half, &over).failure();
        assert!(why.len() < 2000, "{} bytes", why.len());
        assert_mentions(&why, &["was not run", "array"]);
    }
    assert_eq!(count(&half, &half).text(), "2");
}

#[test]
fn a_tracestate_may_be_512_bytes() {
    let project = Project::new();
    project.agent("agents", Agent::environment());
    project.dev_role("");
    let mut client = serve(&project, &DEV);
    let parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    for (size, is_passed) in [(513, false), (4 << 20, false), (512, true)] {
        let state = padded("a=", size);
        let call = json!({"name": "Env", "_meta": {"traceparent": parent, "tracestate": state}});
        let seen = client.request("tools/call", call).structured();
        assert_eq!(seen["TRACEPARENT"], parent);
        assert_eq!(seen["TRACESTATE"], Value::from(is_passed.then_some(state)));
    }
}

#[test]
fn a_match_of_8_kib_is_masked_across_a_cut() {
    let project = Project::new();
    let perform = "return '.' * 990 + '<' + 'k' * (args['size'] - 2) + '>'";
    project.agent("agents", Agent::new("Key", perform).on_import(LIFT_OWN_CAP));
    project.dev_role("max_output = 1000\nredact = [{ pattern = '<k+>' }]");
    let mut client = serve(&project, &DEV);
    let mut cut = |size: usize| client.call_with("Key", json!({"size": size})).text();
    let far = cut(FAR);
    assert!(far.len() < 1200 && far.contains("Output cut"), "{far:.2000}");
    let full = cut(8 << 10);
    assert_mentions(&full, &["[secret]"]);
    assert_omits(&full, &["<k"]);
}

#[test]
fn a_progress_message_is_cut_at_1000_characters() {
    let project = Project::new();
    let perform = "import rappmcp\nrappmcp.progress(1, message='é' * args['size'])";
    project.agent("agents", Agent::new("Tell", perform).on_import(LIFT_OWN_CAP));
    project.dev_role("");
    for size in [1000, 1001, FAR] {
        let mut client = serve(&project, &DEV);
        let meta = json!({"progressToken": 1});
        client.request(
            "tools/call",
            json!({"name": "Tell", "arguments": {"size": size}, "_meta": meta}),
        );
        let told = client.notifications("notifications/progress");
        assert!(told.iter().any(|it| it["message"] == "é".repeat(1000)), "{told:?}");
    }
}
