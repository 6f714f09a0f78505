//! The size of a result, and of what a call prints, under a memory cap.

use serde_json::json;

use crate::support::memory_cap::*;
use crate::support::{Agent, Project, assert_mentions, assert_omits};

#[test]
fn a_result_may_be_1_mib_in_a_role_and_16_mib_in_drop_in_mode() {
    let project = Project::new();
    project
        .agent("agents", Agent::new("Fill", "return '#' * args['size']").on_import(LIFT_OWN_CAP));
    project.dev_role("");
    for (args, limit) in [(&DEV[..], 1 << 20), (&["agents"], 16 << 20)] {
        let mut client = serve(&project, args);
        let mut fill = |size: usize| client.call_with("Fill", json!({"size": size})).text();
        let (cut, full) = (fill(FAR), fill(limit));
        assert!(full == "#".repeat(limit), "got {} bytes", full.len());
        let notice = format!("\n[Output cut at {limit} of {FAR} bytes, the max_output limit.]");
        assert_eq!(cut.strip_prefix(&full), Some(notice.as_str()));
    }
}

#[test]
fn the_last_64_kib_of_what_a_call_prints_are_logged() {
    let project = Project::new();
    let perform = "
        for _ in range(args['mib']):
            os.write(2, b'.' * (1 << 20))
        sys.stderr.write(args['text'])
        return 'done'
    ";
    project.agent("agents", Agent::new("Print", perform));
    project.dev_role("");
    let mut client = serve(&project, &DEV);
    for (mib, letter) in [(0, "a"), (FAR >> 20, "b")] {
        let text = letter.repeat(64 << 10);
        assert_eq!(client.call_with("Print", json!({"mib": mib, "text": text})).text(), "done");
        client.await_log(&[&format!("{letter}{letter}\"")]);
        if mib == 0 {
            assert_mentions(client.log(), &[&format!("printed \"{text}\"")]);
            assert_omits(client.log(), &["dropped_bytes"]);
        }
    }
    // A long flood is logged every two seconds, so its last 64 KiB may span two lines.
    let printed = regex::Regex::new(r#"printed "([.b]+)""#).unwrap();
    let parts: Vec<_> = printed.captures_iter(client.log()).map(|it| it[1].to_owned()).collect();
    assert!(parts.iter().all(|part| part.len() <= 64 << 10));
    assert!(parts.concat().ends_with(&"b".repeat(64 << 10)));
    assert_mentions(client.log(), &["dropped_bytes"]);
}

#[test]
fn what_is_printed_in_one_piece_is_logged_in_one() {
    let project = Project::new();
    project.agent("agents", Agent::new("Loud", "os.write(2, b'x' * 3000); return 'done'"));
    let run = project.run(&["call", "--path", "agents", "Loud"]);
    assert_eq!(run.success(), "done\n");
    assert!(run.stderr.contains(&"x".repeat(3000)), "{}", run.stderr);
}
