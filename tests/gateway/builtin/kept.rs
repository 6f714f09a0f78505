//! The file tools, and the git tools that only read, share a confined process that stays.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::processes::{is_running, signal, tree};
use crate::support::{Client, Project, assert_mentions, eventually};

fn workers(client: &Client) -> Vec<u32> {
    let is_worker = |pid: &u32| {
        std::fs::read_to_string(format!("/proc/{pid}/cmdline"))
            .is_ok_and(|it| it.contains("__tool"))
    };
    tree(client.pid()).into_iter().filter(is_worker).collect()
}

fn read(client: &mut Client) -> String {
    client.call_with("read_file", json!({ "path": "note" })).text()
}

#[test]
fn one_process_answers_call_after_call_and_sees_each_change() {
    let project = Project::checkout();
    let mut client = project.serve_stock("reviewer");
    let mut seen = Vec::new();
    for text in ["one", "two", "three"] {
        project.write_bytes("note", text);
        assert_eq!(read(&mut client), text);
        assert_mentions(&client.call("git_status").text(), &["?? note"]);
        seen.push(workers(&client));
    }
    // Git's grants differ from those of the file tools.
    assert!(matches!(seen[0].len(), 1 | 2), "{seen:?}");
    assert!(seen.iter().all(|it| *it == seen[0]), "{seen:?}");
}

#[test]
fn one_that_hangs_is_killed_at_the_deadline_and_one_that_has_died_is_replaced() {
    let project = Project::checkout();
    project.write_bytes("note", "text");
    project.config("[roles.dev]\nworkspace = ['read_file']\ntimeout = 3");
    let mut client = project.serve("dev");
    assert_eq!(read(&mut client), "text");
    let [stuck] = workers(&client)[..] else { panic!("{:?}", workers(&client)) };
    signal(stuck, Signal::SIGSTOP);
    assert_mentions(
        &client.call_with("read_file", json!({ "path": "note" })).failure(),
        &["timed out"],
    );
    eventually("it is killed", || !is_running(stuck));

    assert_eq!(read(&mut client), "text");
    let [doomed] = workers(&client)[..] else { panic!("{:?}", workers(&client)) };
    signal(doomed, Signal::SIGKILL);
    eventually("it dies", || !is_running(doomed));
    assert_eq!(read(&mut client), "text");
}

#[test]
fn a_command_never_runs_beneath_it() {
    let project = Project::checkout();
    project.write_bytes("note", "text");
    project.config("[roles.dev]\nworkspace = ['read_file', 'run_command']");
    let mut client = project.serve("dev");
    assert_eq!(read(&mut client), "text");
    let kept = workers(&client)[0].to_string();
    let mut parent =
        || client.call_with("run_command", json!({ "command": "echo parent=$PPID" })).text();
    let [first, second] = [parent(), parent()]
        .map(|it| it.lines().find_map(|it| it.strip_prefix("parent=")).unwrap().to_owned());
    assert!(first != second && first != kept && second != kept);
}
