//! Running out of descriptors or disk costs the calls made meanwhile, and nothing afterwards.

use std::io::Read;
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::support::processes::{is_running, signal, tree};
use crate::support::upstream::{StandIn, role};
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
fn a_server_outlasts_a_lack_of_descriptors_that_hides_gits_pointer_files() {
    let project = Project::checkout();
    project.git(&["worktree", "add", "../linked"]);
    let linked = project.path("../linked");
    let project = project.with_env("SA_WORKTREE", linked.to_str().unwrap());
    let up = StandIn::command(&project, "up", Era::Modern);
    project.agent("agents", Agent::named("First"));
    project.config(&(up.table("") + &role("dev", &["up"], "folders = ['agents']")));
    let mut client = project.serve("dev");
    assert_eq!(client.call("act").text(), "up act");

    limit(&project, &client, "NOFILE", Some(3));
    project.agent("agents", Agent::named("Second"));
    eventually("the folder cannot be listed", || client.log().contains("Too many open files"));
    assert_eq!(client.call("act").text(), "up act");
    limit(&project, &client, "NOFILE", None);
    eventually("it looks again", || client.names().contains(&"Second".to_owned()));
    assert_eq!(client.call("act").text(), "up act");
    assert_eq!(up.events("start").len(), 1);
}

#[test]
fn a_fork_server_that_starts_during_a_lack_of_descriptors_has_its_network_afterwards() {
    let project = Project::new();
    let dial = Agent::new("Dial", "import socket; socket.socket().close(); return 'made'");
    let mut client = project.serve_dev("network = ['self']", [dial]);
    // It takes the descriptors away as soon as a new keeper is there, and a little later each time.
    let starve = "
import glob, os, resource, sys, time
pid, delay = int(sys.argv[1]), float(sys.argv[2])
keepers = lambda: ''.join(open(it).read() for it in glob.glob(f'/proc/{pid}/task/*/children'))
usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
print(flush=True)
end = time.time() + 45
while not keepers() and time.time() < end: pass
time.sleep(delay)
resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, usual[1]))
time.sleep(0.3)
resource.prlimit(pid, resource.RLIMIT_NOFILE, usual)";
    assert_eq!(client.call("Dial").text(), "made");
    for delay in ["0", "0.002", "0.005", "0.01"] {
        signal(tree(client.pid())[1], Signal::SIGKILL);
        eventually("its processes end", || tree(client.pid()).len() == 1);
        let mut starver = project.command(python());
        starver.args(["-c", starve, &client.pid().to_string(), delay]).stdout(Stdio::piped());
        let mut starver = starver.spawn().unwrap();
        starver.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        client.call("Dial");
        assert!(starver.wait().unwrap().success());
        assert_eq!(client.call("Dial").text(), "made");
    }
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
