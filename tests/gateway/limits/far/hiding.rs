//! The size of a worktree with `hide`, under a memory cap.

use std::fs;

use serde_json::json;

use crate::support::memory_cap::*;
use crate::support::{Agent, Client, Project, assert_mentions};

/// The worktree is empty, and its config and tools lie beside it.
fn hiding(settings: &str) -> Project {
    let project = Project::new();
    project.agent("../agents", Agent::echo());
    project.replace("../roles.toml", &format!("[roles.dev]\nfolders = ['agents']\n{settings}"));
    project
}

const ROLE: [&str; 2] = ["--config=../roles.toml", "--role=dev"];

/// The text of the answer or of the refusal. A debug build may need several times the 10 s that a
/// call waits for the search, which goes on meanwhile.
fn echo(client: &mut Client, text: &str) -> String {
    let call = |_| {
        let reply = client.call_with("Echo", json!({ "text": text }));
        reply.result()["content"][0]["text"].as_str().unwrap().to_owned()
    };
    (0..20).map(call).find(|it| !it.contains("did not answer in time")).expect("the search ends")
}

#[test]
#[ignore = "slow"]
fn ten_thousand_paths_may_be_hidden_and_any_number_by_their_folder() {
    let project = hiding("hide = ['[0-9]*', 'secrets/']");
    let folder = project.path("crowded");
    let mut client = serve(&project, &ROLE);
    fill(&folder, 0..10_000);
    assert_eq!(echo(&mut client, "hi"), "hi");
    for numbers in [10_000..10_001, 10_001..FAR_PATHS] {
        fill(&folder, numbers);
        assert_mentions(&echo(&mut client, "hi"), &["over 10000 match", "name their folders"]);
    }
    fs::rename(&folder, folder.with_file_name("secrets")).unwrap();
    assert_eq!(echo(&mut client, "hi"), "hi");
}

#[test]
#[ignore = "slow"]
fn hidden_paths_may_take_4_mib() {
    let project = hiding("hide = ['[0-9]*']");
    let folder = project.path(&deep("crowded"));
    let mut client = serve(&project, &ROLE);
    // Their names have four digits.
    let last = 1000 + (4 << 20) / folder.join("1000").as_os_str().len();
    fill(&folder, 1000..last);
    assert_eq!(echo(&mut client, "hi"), "hi");
    for numbers in [last..last + 50, last + 50..FAR_PATHS] {
        fill(&folder, numbers);
        assert_mentions(&echo(&mut client, "hi"), &["over 4 MiB", "name their folders"]);
    }
}

#[test]
#[ignore = "slow"]
fn a_worktree_may_have_2_million_files() {
    let project = hiding("hide = ['.env']");
    let grow = |folders: std::ops::Range<usize>| {
        folders.for_each(|number| fill(&project.path(&number.to_string()), 0..999));
    };
    grow(0..2000);
    let mut client = serve(&project, &ROLE);
    assert_eq!(echo(&mut client, "hi"), "hi");
    grow(2000..2500);
    assert_mentions(&echo(&mut client, "hi"), &["over 2000000 files"]);
}

#[test]
#[ignore = "slow"]
fn hidden_values_of_1_mib_in_all_are_masked() {
    let project = hiding("level = 'read-write'\nhide = ['*.env']");
    let long = |number: usize| format!("{number:03}{}", "Aé/ \\".repeat(20_000));
    // Each has a dozen spellings, so these would outgrow the cap.
    for file in 0..10 {
        let values = (0..8).map(|it| format!("KEY='{}'\n", long(8 * file + it)));
        project.write_bytes(&format!("{file:02}.env"), values.collect::<String>());
    }
    let rest = padded("rest", (1 << 20) - 8 * long(0).len());
    project.write_bytes("last.env", format!("KEY={rest}\nKEY=one-too-many"));
    let mut client = serve(&project, &ROLE);
    let is_masked = |text: String| echo(&mut client, &text) == "[secret]";
    let values = [long(7), long(8), rest, "one-too-many".into()];
    assert_eq!(values.map(is_masked), [true, false, true, false]);
}
