//! The README, followed from top to bottom in a git checkout.

use std::path::Path;
use std::process::Command;

use crate::support::manual::{Block, Page};
use crate::support::{Client, Era, Project, Run};

/// `.ci/install` runs this one, which takes minutes.
const INSTALL: &str = "cargo install --locked --path .";

fn shell(project: &Project, line: &str) -> Command {
    let installed = Path::new(env!("CARGO_BIN_EXE_rappmcp")).parent().unwrap();
    let path = format!("{}:{}", installed.display(), std::env::var("PATH").unwrap());
    let mut command = project.command("sh");
    command.env("PATH", path).args(["-c", &format!("exec {line}")]);
    command
}

/// Each line of an `sh` block must succeed; a server must answer a client.
fn run_commands(project: &Project, block: &Block) {
    for line in block.text.lines().filter(|line| *line != INSTALL) {
        if line.starts_with("rappmcp serve") {
            let mut client = Client::connect(&mut shell(project, line), Era::Legacy);
            assert!(client.call("git_log").text().contains("First"));
            assert!(!client.names().contains(&"write_file".to_owned()));
        } else {
            assert!(line.starts_with("rappmcp "), "{}: cannot run `{line}`", block.place);
            Run::of(&mut shell(project, line)).success();
        }
    }
}

/// Each `$` line of a `console` block must print what follows it.
fn compare_transcript(project: &Project, block: &Block) {
    let transcript = block.text.strip_prefix("$ ").expect("a transcript starts with a command");
    for step in transcript.split("\n$ ") {
        let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
        let printed = Run::of(&mut shell(project, line)).printed();
        assert_eq!(printed.trim_end(), shown.trim_end(), "{}: {line}", block.place);
    }
}

#[test]
fn the_readmes_commands_work_in_order_and_print_what_it_shows() {
    let project = Project::checkout();
    let blocks = Page::read("README.md").blocks;
    let first: Vec<_> = blocks[0].text.lines().filter_map(|it| it.split("  #").next()).collect();
    assert_eq!([first[0], first[1].trim_end()], [INSTALL, "rappmcp serve --role reviewer"]);

    for block in &blocks {
        match block.language.as_str() {
            "sh" => run_commands(&project, block),
            "console" => compare_transcript(&project, block),
            "toml" => project.config(&block.text),
            other => panic!("{}: this test cannot follow a {other:?} block", block.place),
        }
    }

    let names = project.tools(&["--role", "reviewer"]).names();
    assert_eq!(names[..2], ["Hello", "read_file"], "its config promises agents and stock tools");
}
