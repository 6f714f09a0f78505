//! A message that cannot be read is answered, and the session goes on.

use std::fs::File;

use serde_json::Value;

use crate::support::{Agent, Project, Run};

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
