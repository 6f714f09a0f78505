//! What the commands of installation need of the repository. `.ci/run install` runs them.

use std::path::Path;
use std::process::Command;

use ignore::WalkBuilder;
use serde_json::Value;

use crate::support::Run;
use crate::support::manual::repository;

fn binaries(manifest: &Path) -> Vec<Value> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--format-version=1", "--no-deps", "--offline", "--manifest-path"]);
    let metadata: Value = serde_json::from_str(Run::of(cargo.arg(manifest)).success()).unwrap();
    let targets = metadata["packages"][0]["targets"].as_array().unwrap().iter();
    targets.filter(|it| it["kind"][0] == "bin").map(|it| it["name"].clone()).collect()
}

#[test]
fn cargo_finds_one_binary_in_the_whole_repository() {
    let files = WalkBuilder::new(repository()).require_git(false).build().map(Result::unwrap);
    let manifests = files.filter(|file| file.file_name() == "Cargo.toml");
    assert_eq!(manifests.flat_map(|it| binaries(it.path())).collect::<Vec<_>>(), ["rappmcp"]);
}
