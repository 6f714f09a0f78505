//! Runs a `token` subcommand that reads a token from its stdin.

use std::fs::File;

use super::{Project, Run};

pub fn with_input(project: &Project, args: &[&str], input: &str) -> Run {
    project.write_bytes("../cache/input", input);
    let mut command = project.rappmcp(&["token"]);
    command.args(args).args(["--config", "rappmcp.toml"]);
    Run::of(command.stdin(File::open(project.path("../cache/input")).unwrap()))
}
