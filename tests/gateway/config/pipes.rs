//! A pipe is read while it has a writer, and never waited for without one.

use crate::support::{Agent, Project, Run, assert_mentions};

const ENV: [&str; 6] = ["call", "Env", "--config", "rappmcp.toml", "--role", "dev"];

/// Runs `script`, in which `$0` is the binary.
fn bash(project: &Project, script: &str) -> Run {
    Run::of(project.command("bash").args(["-c", script, env!("CARGO_BIN_EXE_rappmcp")]))
}

#[test]
fn an_env_file_that_is_a_pipe_needs_a_writer_and_is_read_once_for_all_roles() {
    let project = Project::new();
    project.agent("agents", Agent::environment());
    project.dev_role("env_file = '../config/keys.env'\n[roles.heir]\nextends = 'dev'");
    project.pipe("../config/keys.env");
    let facts = ["rappmcp.toml:3: ", "keys.env", "nothing writes to", "regular file"];
    assert_mentions(project.run(&ENV).usage_error(), &facts);

    project.pipe_with("../config/keys.env", "KEY=from-the-vault");
    assert_mentions(project.run(&ENV).success(), &["from-the-vault"]);
}

#[test]
fn a_start_waits_for_a_slow_writer() {
    let project = Project::new();
    project.agent("agents", Agent::environment());
    project.dev_role("env_file = '../config/keys.env'");
    project.pipe("../config/keys.env");
    // Longer than any wait for a writer to come.
    let writer = "(sleep 4; echo KEY=late) > ../config/keys.env &";
    let run = bash(&project, &format!("{writer} \"$0\" {}", ENV.join(" ")));
    assert_mentions(run.success(), &["'KEY': 'late'"]);
}

#[test]
fn the_config_and_a_commands_input_may_be_pipes() {
    let project = Project::new();
    project.write("roles.toml", "[roles.dev]\nworkspace = ['read_file']");
    for script in [
        r#""$0" tools --json --role dev --config <(sleep 1.5; cat roles.toml)"#,
        r#"cat roles.toml | "$0" tools --json --role dev --config /dev/stdin"#,
    ] {
        assert_eq!(bash(&project, script).names(), ["read_file"], "{script}");
    }
    project.write("AGENTS.md", "## Commands\n```sh\ncargo test\n```");
    let listed = bash(&project, r#""$0" list-commands <(sleep 1.5; cat AGENTS.md)"#);
    assert_mentions(listed.success(), &["cargo test"]);
}

#[test]
fn a_pipe_among_the_trust_records_is_passed_over() {
    let project = Project::new();
    project.dev_role("");
    project.run(&["trust"]).success();
    let mut places = std::fs::read_dir(project.path("../config/rappmcp/trusted")).unwrap();
    let place = places.next().unwrap().unwrap().file_name().into_string().unwrap();
    project.pipe(&format!("../config/rappmcp/trusted/{place}/stray.json"));
    project.run(&["tools", "--role", "dev"]).success();
    project.dev_role("timeout = 5");
    assert_mentions(project.run(&["tools", "--role", "dev"]).usage_error(), &["rappmcp trust"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_leased_env_file_is_given_up_on_at_a_reload_and_read_once_it_is_free() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    let project = Project::new();
    project.write("../config/keys.env", "KEY=leased");
    let mut client = project.serve_dev("", [Agent::environment()]);
    let hold = "import fcntl, signal, sys\nsignal.signal(signal.SIGIO, signal.SIG_IGN)\n\
                file = open('../config/keys.env', 'r+')\n\
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)\n\
                print('held', flush=True)\nsys.stdin.read()";
    let mut holder = project.command(crate::support::python());
    holder.args(["-c", hold]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut holder = holder.spawn().unwrap();
    let said = BufReader::new(holder.stdout.take().unwrap()).lines().next();
    assert_eq!(said.unwrap().unwrap(), "held");

    project.dev_role("env_file = '../config/keys.env'");
    client.await_log(&["keeping the last good config", "holds a lease"]);
    holder.wait().unwrap();
    crate::support::eventually("it is read", || client.call("Env").structured()["KEY"] == "leased");
}
