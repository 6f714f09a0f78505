//! A message that cannot be read is answered, and the session goes on.

use std::fs::File;

use serde_json::{Value, json};

use crate::support::{Agent, Project, Run, assert_mentions};

#[test]
fn a_message_past_the_size_or_nesting_limit_is_refused_under_its_id() {
    let project = Project::new();
    project.agent("agents", Agent::new("Size", "return len(args['value'])"));
    let mut client = project.connect(&["serve", "agents"]);
    let nested = |depth| (0..depth).fold(json!(0), |inner, _| json!([inner]));
    let text = |size: usize| json!("x".repeat(size));
    for (too_much, limit, allowed, size) in [
        (nested(130), "128", nested(100), "1"),
        (text(16 << 20), "16 MiB", text(15 << 20), "15728640"),
    ] {
        let refused = client.call_with("Size", json!({"value": too_much})).0;
        assert_eq!(refused["error"]["code"], -32600);
        assert_mentions(refused["error"]["message"].as_str().unwrap(), &[limit]);
        assert_eq!(client.call_with("Size", json!({"value": allowed})).text(), size);
    }
}

#[test]
fn a_line_that_is_no_message_gets_an_error_and_a_bom_or_blank_line_does_not() {
    let project = Project::new();
    project.agent("agents", Agent::echo());
    let ping = r#"{"jsonrpc": "2.0", "id": 7, "method": "ping"}"#;
    project.write_bytes("input", format!("oops\n[1]\n\r\n\u{feff}{ping}\r\n"));
    let input = File::open(project.path("input")).unwrap();
    let run = Run::of(project.rappmcp(&["serve", "agents"]).stdin(input));
    let replies: Vec<Value> = run.success().lines().map(|line| line.parse().unwrap()).collect();
    let codes: Vec<_> = replies.iter().map(|reply| reply["error"]["code"].as_i64()).collect();
    assert_eq!(codes, [Some(-32700), Some(-32600), None]);
    assert_eq!(replies[2]["id"], 7);
}
