//! The size of what `log` and the console read from the audit trail, under a memory cap.

use std::fs::File;
use std::io::Write;
use std::time::SystemTime;

use serde_json::{Value, json};

use super::operators::Site;
use crate::support::memory_cap::*;
use crate::support::{Project, Run, assert_mentions};

pub(super) const TRAIL: &str = "../config/audit.jsonl";

/// `more` holds further fields, each after a comma.
pub(super) fn line(tool: &str, more: &str) -> String {
    let time = humantime::format_rfc3339_millis(SystemTime::now());
    let usual = r#""event":"end","tenant":"default","role":"dev","subject":"bot","outcome":"ok""#;
    format!(r#"{{"v":1,"time":"{time}",{usual},"call_id":"{tool}","tool":"{tool}"{more}}}"#) + "\n"
}

pub(super) fn summary(project: &Project) -> (Vec<Value>, String) {
    let run = Run::of(&mut capped(project, &["log", "--audit", TRAIL, "--summary", "--json"]));
    (serde_json::from_str(run.success()).unwrap(), run.stderr)
}

#[test]
fn a_line_may_be_32_mib() {
    let project = Project::new();
    let sized = |tool, size: usize| {
        let short = line(tool, "");
        short.replace('\n', &" ".repeat(size - short.len())) + "\n"
    };
    sparse(&project, TRAIL);
    let mut trail = File::options().append(true).open(project.path(TRAIL)).unwrap();
    for text in
        ["\n".into(), sized("full", 32 << 20), sized("over", (32 << 20) + 1), line("next", "")]
    {
        trail.write_all(text.as_bytes()).unwrap();
    }
    let (rows, remarks) = summary(&project);
    assert_eq!(Vec::from_iter(rows.iter().map(|it| &it["tool"])), ["full", "next"]);
    assert_mentions(&remarks, &["Skipped 2 damaged lines"]);
}

#[test]
fn the_console_shows_fields_of_8_kib_and_200_lines() {
    let project = Project::new();
    let with_arguments = |(tool, size): (&str, usize)| {
        line(tool, &format!(r#","arguments":{}"}}"#, padded(r#"{"a":""#, size - 2)))
    };
    let many = (0..2000).map(|_| line("early", ""));
    let large = [("far", 8 << 20), ("over", (8 << 10) + 1), ("full", 8 << 10)]
        .into_iter()
        .map(with_arguments);
    project.write_bytes(TRAIL, many.chain(large).collect::<String>());
    let site = Site::start(project, &format!("[audit]\npath = '{TRAIL}'"));
    let activity = site.api("GET", "activity").send().json();
    let entries = activity["entries"].as_array().unwrap();
    assert_eq!((entries.len(), &activity["has_more"]), (200, &json!(true)));
    let has_arguments = |tool: &str| {
        entries.iter().find(|it| it["tool"] == tool).unwrap().get("arguments").is_some()
    };
    assert_eq!(["full", "over", "far"].map(has_arguments), [true, false, false]);
}
