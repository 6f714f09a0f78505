//! Running out of descriptors or disk costs the calls made meanwhile, and nothing afterwards.

use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::support::processes::{is_running, signal, tree};
use crate::support::{Agent, Client, Era, Project, assert_mentions, eventually, python};

/// Sets the soft limit on a running gateway's `resource`; `None` lifts it.
fn limit(project: &Project, gateway: &Client, resource: &str, soft: Option<usize>) {
    let (pid, soft) = (gateway.pid(), soft.map_or("hard".to_owned(), |soft| soft.to_string()));
    let code = format!(
        "from resource import *\n_, hard = prlimit({pid}, RLIMIT_{resource})\n\
         prlimit({pid}, RLIMIT_{resource}, ({soft}, hard))"
    );
    assert!(project.command(python()).args(["-c", &code]).status().unwrap().success());
}

#[test]
fn tools_outlast_a_lack_of_descriptors_and_a_killed_keepers_processes_do_not() {
    let project = Project::new();
    let version = |text: &str| Agent::new("Edited", &format!("return '{text}'"));
    let mut client = project.serve_dev("", [Agent::named("Plain"), version("old")]);
    assert_eq!(client.call("Edited").text(), "old");
    let [_gateway, keeper, fork_server, ..] = tree(client.pid())[..] else { panic!("no keeper") };

    limit(&project, &client, "NOFILE", Some(3));
    signal(keeper, Signal::SIGKILL);
    project.agent("agents", version("new"));
    eventually("the folder cannot be listed", || client.log().contains("Too many open files"));
    assert_eq!(client.names(), ["Edited", "Plain"]);
    // The edited file's scan, and the sweep after the keeper, have failed by then.
    std::thread::sleep(Duration::from_millis(300));

    limit(&project, &client, "NOFILE", None);
    eventually("the fork server is ended", || !is_running(fork_server));
    assert_eq!(client.call("Edited").text(), "new");
    client.call("Plain").text();
}

#[test]
fn an_audit_line_that_is_cut_short_spoils_no_line() {
    let project = Project::new();
    project.agent("agents", Agent::named("Plain"));
    project.dev_role("");
    // Python ignores SIGXFSZ and passes that on, so a size limit acts as a full disk does.
    let mut command = project.command(python());
    command.args(["-c", "import os, sys; os.execv(sys.argv[1], sys.argv[1:])"]);
    command.args([env!("CARGO_BIN_EXE_rappmcp"), "serve", "--config=rappmcp.toml", "--role=dev"]);
    let mut client = Client::start(command.arg("--audit=../trail.jsonl"), Era::Modern);
    client.call("Plain").text();

    let full = project.read("../trail.jsonl").len() + 100;
    limit(&project, &client, "FSIZE", Some(full));
    for _ in 0..2 {
        assert_mentions(&client.call("Plain").failure(), &["was not run", "audit log"]);
    }
    assert_eq!(project.read("../trail.jsonl").len(), full);

    limit(&project, &client, "FSIZE", None);
    client.call("Plain").text();
    let trail = project.read("../trail.jsonl");
    let event = |line| serde_json::from_str::<Value>(line).unwrap()["event"].clone();
    assert_eq!(trail.lines().map(event).collect::<Vec<_>>(), ["start", "end", "start", "end"]);
}
