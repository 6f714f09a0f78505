//! What piles up for a slow audit trail or collector, and in a summary, under a memory cap.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, RwLock};

use serde_json::json;

use crate::limits::mock;
use crate::limits::trail::{TRAIL, line, summary};
use crate::support::memory_cap::*;
use crate::support::{Agent, Project, assert_mentions, eventually};

#[test]
#[ignore = "slow"]
fn a_summary_has_10_000_rows() {
    let project = Project::new();
    for (tools, others) in [(10_000, None), (10_001, Some(1)), (300_000, Some(290_000))] {
        let lines = (0..tools).map(|number| line(&number.to_string(), ""));
        project.write_bytes(TRAIL, lines.collect::<String>());
        let (rows, _) = summary(&project);
        let (rest, named): (Vec<_>, Vec<_>) = rows.iter().partition(|it| it["tool"] == "(others)");
        assert_eq!(
            (named.len(), rest.first().and_then(|it| it["calls"].as_u64())),
            (10_000, others)
        );
    }
}

#[test]
#[ignore = "slow"]
fn lines_of_64_mib_wait_for_a_trail_that_blocks() {
    let project = Project::new();
    project.agent("agents", Agent::named("Plain"));
    project.dev_role(&format!("[audit]\npath = '{TRAIL}'\narguments = true"));
    let mut client = serve(&project, &DEV);
    client.call("Plain").text();
    fs::remove_file(project.path(TRAIL)).unwrap();
    project.pipe(TRAIL);
    let arguments = json!({"text": padded("", (1 << 20) - 2000)});
    // Several at once, since each waits 5 s for a line that has found room.
    for _ in 0..(FAR >> 20) / 10 {
        let calls = [(); 10].map(|()| client.begin_call("Absent", arguments.clone()));
        calls.into_iter().for_each(|id| client.reply(id).assert_unknown_tool("Absent"));
    }
    assert_mentions(&client.call_with("Plain", arguments).failure(), &["was not run", "audit log"]);

    let lines = BufReader::new(File::open(project.path(TRAIL)).unwrap()).lines();
    let reading =
        std::thread::spawn(|| lines.filter(|it| it.as_ref().unwrap().contains("Absent")).count());
    eventually("calls run again", || client.call("Plain").result()["isError"] != true);
    drop(client);
    assert_eq!(reading.join().unwrap(), 64);
}

#[test]
#[ignore = "slow"]
fn a_collector_that_stalls_is_left_2048_spans() {
    let (gate, spans) = (Arc::new(RwLock::new(())), Arc::new(AtomicUsize::new(0)));
    let (closed, shared) = (gate.write().unwrap(), (gate.clone(), spans.clone()));
    let collector = mock::start(move |exchange| {
        drop(shared.0.read());
        shared.1.fetch_add(exchange.body.to_string().matches("\"spanId\"").count(), SeqCst);
        exchange.answer("200 OK", "{}");
    });
    let project = Project::new()
        .with_env("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("http://{collector}"))
        .with_env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
        .with_env("OTEL_EXPORTER_OTLP_TIMEOUT", "600000");
    project.dev_role("");
    let mut client = serve(&project, &DEV);
    (0..6000).for_each(|_| client.call("Absent").assert_unknown_tool("Absent"));
    drop(closed);
    eventually("those that waited arrive", || spans.load(SeqCst) >= 2048);
    client.close_stdin();
    assert_eq!(client.exit_code(), Some(0));
    // One batch of 512 was on its way.
    assert!(spans.load(SeqCst) <= 2048 + 512 + 1, "{spans:?}");
}
