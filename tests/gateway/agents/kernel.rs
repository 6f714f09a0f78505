//! Which base class agents get. The pinned file is not in this project, so the cases that accept
//! a matching digest are unit tests, with a pin of their own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::thread;

use serde_json::Value;

use crate::support::{
    Agent, Client, Era, Project, Run, assert_mentions, eventually, in_both_modes,
};

const INSTALLED: &str = "../home/.brainstem/src/rapp_brainstem/agents/basic_agent.py";
const OTHER_KERNEL: &str = "
    class BasicAgent:
        origin = 'other'
        def __init__(self, name, metadata): pass";
const ASK: [&str; 4] = ["call", "Origin", "--path", "agents"];

fn origin() -> Agent {
    Agent::new("Origin", "return getattr(self, 'origin', 'built-in')")
}

fn cached() -> String {
    let pin: Value = serde_json::from_str(include_str!("../../../kernel.json")).unwrap();
    format!("../cache/rappmcp/kernel/{}/basic_agent.py", pin["commit"].as_str().unwrap())
}

fn report(project: &Project) -> Value {
    serde_json::from_str(project.run(&["kernel", "--json"]).success()).unwrap()
}

/// A command that may fetch, but only from `mirror`.
fn online(project: &Project, mirror: &TcpListener, args: &[&str]) -> Command {
    let mut command = project.rappmcp(args);
    let url = format!("http://{}/", mirror.local_addr().unwrap());
    command.env_remove("RAPPMCP_OFFLINE").env("RAPPMCP_KERNEL_URL", url);
    command
}

#[test]
fn a_named_kernel_is_used_with_a_warning() {
    in_both_modes(|project| {
        project.agent("agents", origin());
        project.write("mine.py", OTHER_KERNEL);
        let project = project.with_env("RAPPMCP_KERNEL", "absent.py");
        assert_mentions(project.run(&ASK).usage_error(), &["absent.py", "RAPPMCP_KERNEL"]);
        let run = Run::of(project.rappmcp(&ASK).args(["--kernel", "mine.py"]));
        assert_eq!(run.success(), "other\n");
        assert_mentions(&run.stderr, &["mine.py", "not the pinned"]);

        let project = project.with_env("RAPPMCP_KERNEL", "mine.py");
        assert_eq!(report(&project)["origin"], "named");
        assert_mentions(project.run(&["kernel"]).success(), &["mine.py", "does not match"]);
    });
}

#[test]
fn a_tampered_install_or_cache_never_runs() {
    let project = Project::new();
    project.agent("agents", origin());
    project.write(INSTALLED, OTHER_KERNEL);
    project.write(&cached(), OTHER_KERNEL);
    let run = project.run(&ASK);
    assert_eq!(run.success(), "built-in\n");
    assert_mentions(&run.stderr, &[&INSTALLED[2..], &cached()[2..], "does not match"]);
    let report = report(&project);
    assert_eq!(report["origin"], "built-in");
    assert_eq!(report["matches_pin"], false);
}

#[test]
fn require_pinned_kernel_refuses_any_other() {
    let project = Project::new();
    project.agent("agents", origin());
    project.write("mine.py", OTHER_KERNEL);
    let config = |on| format!("require_pinned_kernel = {on}\n[roles.dev]\nfolders = ['agents']");
    project.config(&config(false));
    assert_eq!(project.tools_of("dev").names(), ["Origin"]);
    project.config(&config(true));
    assert_mentions(project.tools_of("dev").usage_error(), &["rappmcp.toml:1", "kernel fetch"]);
    let project = project.with_env("RAPPMCP_KERNEL", "mine.py");
    assert_mentions(project.tools_of("dev").usage_error(), &["require_pinned_kernel"]);
}

#[test]
fn a_download_with_the_wrong_digest_is_discarded() {
    let project = Project::new();
    let mirror = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut fetch = online(&project, &mirror, &["kernel", "fetch"]);
    thread::spawn(move || {
        let (mut stream, _) = mirror.accept().unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\npass").unwrap();
    });
    assert_mentions(&Run::of(&mut fetch).refusal(), &["digest", "discarded"]);
    assert!(!project.path(&cached()).exists());
    let offline = Run::of(fetch.env("RAPPMCP_OFFLINE", "1"));
    assert_mentions(&offline.refusal(), &["RAPPMCP_OFFLINE"]);
}

#[test]
fn serving_does_not_wait_for_a_silent_mirror() {
    let project = Project::new();
    project.agent("agents", origin());
    let mirror = TcpListener::bind("127.0.0.1:0").unwrap();
    mirror.set_nonblocking(true).unwrap();
    let mut serve = online(&project, &mirror, &["serve", "agents"]);
    let mut client = Client::connect(&mut serve, Era::Legacy);
    let mut fetch = None;
    eventually("the fetch begins", || {
        fetch = mirror.accept().ok();
        fetch.is_some()
    });
    assert_eq!(client.call("Origin").text(), "built-in");

    let (mut stream, _) = fetch.unwrap();
    // Only a fetch that was still waiting can report this answer.
    stream.write_all(b"HTTP/1.1 418 Late\r\nContent-Length: 0\r\n\r\n").unwrap();
    client.await_log(&["staying with the built-in", "HTTP status 418"]);
}
