//! What is deleted and made again, or removed, while calls go on.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::support::{Agent, Project, in_both_modes};

#[test]
fn a_call_during_a_switch_of_branches_finds_a_tool_that_both_have() {
    let project = Project::empty_checkout();
    project.dev_role("commands = ['AGENTS.md']");
    let branch = |name: &str, file: &str| {
        let agent =
            Agent::new("Which", "return helper.NAME").on_import(&format!("import helper # {name}"));
        project.write(&format!("agents/{file}_agent.py"), &agent.source());
        project.write("agents/helper.py", &format!("NAME = {name:?}"));
        project.write("AGENTS.md", &format!("On {name}:\n\n```sh\npython3 --version\n```"));
        project.commit_all(name);
    };
    branch("main", "first");
    project.git(&["switch", "--create", "other"]);
    fs::remove_file(project.path("agents/first_agent.py")).unwrap();
    branch("other", "second");
    let mut client = project.serve("dev");
    let names = client.names();
    assert_eq!(names.len(), 2);

    let is_switching = AtomicBool::new(true);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for name in ["main", "other"].repeat(10) {
                project.git(&["switch", name]);
                std::thread::sleep(std::time::Duration::from_millis(100));
            }
            is_switching.store(false, Ordering::Relaxed);
        });
        while is_switching.load(Ordering::Relaxed) {
            // A call that is running as its files go may fail, but its tool is never unknown.
            names.iter().for_each(|name| drop(client.call(name).result().clone()));
        }
    });
    assert_eq!(client.call("Which").text(), "other");
}

#[test]
fn a_call_waits_for_a_file_that_is_about_to_come_back_but_not_for_ever() {
    let project = Project::new();
    let mut client = project.serve_dev("", [Agent::named("Hello")]);
    assert_eq!(client.call("Hello").text(), "Hello");
    let remove = || fs::remove_file(project.path("agents/hello_agent.py")).unwrap();

    remove();
    let call = client.begin_call("Hello", json!({}));
    client.await_names(&[]);
    project.agent("agents", Agent::new("Hello", "return 'back'"));
    assert_eq!(client.reply(call).text(), "back");

    remove();
    client.call("Hello").assert_unknown_tool("Hello");
}

#[test]
fn the_next_call_uses_a_virtual_environment_that_was_made_again() {
    in_both_modes(|project| {
        let make = |module| project.venv_with("../cache/venv", module);
        make("first");
        project.agent("agents", Agent::new("Import", "return __import__(args['name']).__name__"));
        let python = project.path("../cache/venv/bin/python");
        project.config(&format!(
            "[roles.dev]\nfolders = [{{ path = 'agents', python = {python:?} }}]"
        ));
        let mut client = project.serve("dev");
        let mut import = |name| client.call_with("Import", json!({"name": name}));
        assert_eq!(import("first").text(), "first");

        fs::remove_dir_all(project.path("../cache/venv")).unwrap();
        make("second");
        assert_eq!(import("second").text(), "second");
        assert_eq!(import("first").failure(), "Error: No module named 'first'");
    });
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs the right to make user and mount namespaces; `.ci/run tests` runs it"]
fn the_next_call_reads_a_system_file_that_was_replaced() {
    use crate::support::{Client, Era};

    for (stored, is_link) in [("etc", false), ("run", true)] {
        let project = Project::new();
        let (etc, file) = (project.path("../cache/etc"), format!("../cache/{stored}/resolv.conf"));
        project.write(&file, "old");
        fs::create_dir_all(&etc).unwrap();
        if is_link {
            std::os::unix::fs::symlink(project.path(&file), etc.join("resolv.conf")).unwrap();
        }
        project
            .agent("agents", Agent::new("Read", "return open('/etc/resolv.conf').read().strip()"));
        project.dev_role("");
        let mut gateway = project.command("unshare");
        gateway.args([
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            "mount --bind \"$0\" /etc && exec \"$@\"",
        ]);
        gateway.arg(etc).args([env!("CARGO_BIN_EXE_rappmcp"), "serve", "--config", "rappmcp.toml"]);
        let mut client = Client::connect(gateway.args(["--role", "dev"]), Era::Legacy);
        for version in ["new", "newer", "newest"] {
            client.call("Read").text();
            project.replace(&file, version);
            assert_eq!(client.call("Read").text(), version);
        }
    }
}

#[test]
fn a_removed_role_is_forgotten_and_can_come_back() {
    let project = Project::new();
    let mut client = project.serve_dev("", [Agent::named("Hello")]);
    client.watch_list();
    for reloads in 1..=3 {
        project.config(&format!("[roles.other]\ntimeout = {reloads}"));
        crate::support::eventually("it reloads", || {
            client.log().matches("reloaded").count() >= reloads
        });
        client.call("Hello").assert_unknown_tool("Hello");
    }
    assert_eq!(client.awaited_list_changes(), 1);
    assert_eq!(client.log().matches("no longer has the role dev").count(), 1);

    project.dev_role("");
    client.awaited_list_changes();
    assert_eq!(client.call("Hello").text(), "Hello");
}
