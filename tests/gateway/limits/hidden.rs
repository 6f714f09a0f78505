//! What `hide` masks, under a memory cap.

use serde_json::json;

use crate::support::memory_cap::*;
use crate::support::{Agent, Project};

/// Which of `values` are masked, where `files` are the worktree's hidden env files.
fn masked<const N: usize>(files: impl Iterator<Item = String>, values: [&str; N]) -> [bool; N] {
    let project = Project::new();
    for (number, text) in files.enumerate() {
        project.write_bytes(&format!("{number:05}.env"), text);
    }
    project.agent("agents", Agent::echo());
    project.dev_role("level = 'read-write'\nhide = ['*.env']");
    let mut client = serve(&project, &DEV);
    values.map(|value| client.call_with("Echo", json!({"text": value})).text() == "[secret]")
}

fn value(number: usize) -> String {
    format!("value-{number:06}")
}

fn assignment(number: usize) -> String {
    format!("KEY={}\n", value(number))
}

#[test]
fn the_values_of_256_env_files_are_masked() {
    let files = (1..=3000).map(assignment);
    assert_eq!(masked(files, [&value(256), &value(257)]), [true, false]);
}

#[test]
fn a_thousand_values_are_masked() {
    let file = (1..=50_000).map(assignment).collect();
    assert_eq!(masked([file].into_iter(), [&value(1000), &value(1001)]), [true, false]);
}

#[test]
fn an_env_file_of_1_mib_is_masked() {
    let sized = |(number, size)| padded(&(assignment(number) + "#"), size);
    let files = [(1, (1 << 20) + 1), (2, 1 << 20)].into_iter().map(sized);
    assert_eq!(masked(files, [&value(1), &value(2)]), [false, true]);
}
