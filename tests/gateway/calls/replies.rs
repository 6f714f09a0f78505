//! Whatever an agent writes to its worker's reply descriptor costs only its own call or file.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::support::memory_cap::{DEV, serve};
use crate::support::{Agent, Project, assert_mentions};

const MAX_OUTPUT: usize = 100;

const SEND: &str = "
    def send(text):
        frame = sys._getframe()
        while 'channel' not in frame.f_locals:
            frame = frame.f_back
        os.write(frame.f_locals['channel']._outgoing, bytes.fromhex(text))
        os._exit(0)
";

fn frame(head: &Value, body: &[u8]) -> Vec<u8> {
    let head = head.to_string();
    let lengths = [head.len(), body.len()].map(|length| (length as u32).to_le_bytes());
    [lengths.as_flattened(), head.as_bytes(), body].concat()
}

/// Noise, or `good` cut short or with a length that claims more than follows.
fn broken(good: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    let (to_cut, to_falsify) = (good.clone(), good);
    prop_oneof![
        prop::collection::vec(any::<u8>(), 0..40),
        any::<Index>().prop_map(move |at| to_cut[..at.index(to_cut.len())].to_vec()),
        (select(&[0, 4][..]), select(&[1000, 40 << 20, u32::MAX][..])).prop_map(
            move |(at, lie)| {
                let mut bytes = to_falsify.clone();
                bytes[at..at + 4].copy_from_slice(&lie.to_le_bytes());
                bytes
            }
        ),
        select(vec![json!([]), json!({"answer": 1}), json!({"tools": {}})])
            .prop_map(|head| frame(&head, b"")),
    ]
}

fn samples(count: usize, strategy: impl Strategy<Value = Vec<u8>>) -> Vec<String> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(|_| hex::encode(strategy.new_tree(&mut runner).unwrap().current())).collect()
}

#[test]
fn a_broken_answer_is_an_error_and_a_lying_one_stays_within_max_output() {
    let project = Project::new();
    project.agent("agents", Agent::new("Raw", "send(args['bytes'])").on_import(SEND));
    project.dev_role(&format!("max_output = {MAX_OUTPUT}"));
    let mut client = serve(&project, &DEV);
    let mut send = |bytes: String| client.call_with("Raw", json!({"bytes": bytes}));
    let answer = |text_bytes: usize, blocks: bool, body: &str| {
        let head = json!({"is_error": false, "text_bytes": text_bytes, "blocks": blocks});
        frame(&json!({"answer": head}), body.as_bytes())
    };

    let good = answer(4, false, "fine");
    for bytes in samples(40, broken(good.clone())) {
        assert_mentions(&send(bytes).failure(), &["Raw", "an answer", "part of its work"]);
    }
    let long = "#".repeat(50 * MAX_OUTPUT);
    let blocks = json!([{"type": "text", "text": long}]).to_string();
    for bytes in [
        answer(usize::MAX, false, &long),
        answer(blocks.len(), true, &blocks),
        answer(0, false, &json!({"a": long}).to_string()),
    ] {
        let passed = send(hex::encode(bytes)).result().to_string().matches('#').count();
        assert!(passed <= MAX_OUTPUT, "{passed} bytes passed");
    }
    assert_eq!(send(hex::encode(good)).text(), "fine");
}

#[test]
fn a_broken_scan_report_costs_only_its_file() {
    let project = Project::new();
    let tool = json!({
        "entry": "Tool", "name": "Reported", "description": "", "parameters": {}, "read_only": false,
    });
    let findings = json!({"tools": [tool], "skipped": [], "requires_env": []});
    let report = json!({"findings": findings, "depends_on": [], "variables": []});
    let good = frame(&report, b"bytecode");
    let sending = |name: &str, bytes: &str| {
        project
            .agent("agents", Agent::named(name).on_import(&format!("{SEND}    send('{bytes}')")));
    };
    let reports = samples(16, broken(good.clone()));
    for (number, bytes) in reports.iter().enumerate() {
        sending(&format!("Broken{number}"), bytes);
    }
    sending("Whole", &hex::encode(good));
    project.agent("agents", Agent::named("Hello"));

    let mut client = serve(&project, &["agents"]);
    client.await_names(&["Hello", "Reported"]);
    for number in 0..reports.len() {
        client.await_log(&[&format!("broken{number}_agent.py: loading it")]);
    }
    assert_eq!(client.call("Hello").text(), "Hello");
}
