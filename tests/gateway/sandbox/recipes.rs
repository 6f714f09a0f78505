//! Runs the cargo recipe as its page gives it. The pytest one is in `tests/clients`.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::support::{Project, Run, assert_mentions};

const PAGE: &str = include_str!("../../../docs/recipes.md");

fn block(language: &str) -> &'static str {
    let (_, section) = PAGE.split_once("## cargo test\n").unwrap();
    let (_, rest) = section.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

#[test]
fn cargo_test_runs_confined() {
    let project = Project::new();
    project.config(block("toml"));
    project.write("agents/cargo_test_agent.py", block("python"));
    let sysroot = Run::of(Command::new("rustc").args(["--print", "sysroot"]));
    let toolchains = project.path("../home/.rustup/toolchains");
    fs::create_dir_all(&toolchains).unwrap();
    symlink(sysroot.success().trim(), toolchains.join("stable-x86_64-unknown-linux-gnu")).unwrap();

    let package = "name = 'tiny'\nversion = '0.1.0'";
    project.write("Cargo.toml", &format!("[package]\n{package}\nedition = '2021'"));
    project.write("Cargo.lock", &format!("version = 4\n[[package]]\n{package}"));
    project.write(
        "src/lib.rs",
        r#"
        #[test]
        fn writes_only_its_target() {
            std::fs::write("target/mark", "made").unwrap();
            let refusal = std::fs::write("src/lib.rs", "").unwrap_err();
            assert_eq!(refusal.kind(), std::io::ErrorKind::PermissionDenied);
        }
        "#,
    );
    let output = project.serve("rust-tester").call("CargoTest").text();
    assert_mentions(&output, &["status 0", "1 passed"]);
    assert_eq!(project.read("target/mark"), "made");
}
