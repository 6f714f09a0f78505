//! `rappmcp serve PATH`: no role, no config, and the caller's own environment.

use serde_json::json;

use crate::support::{Agent, Client, Era, Project, assert_mentions, eventually, in_both_modes};

#[test]
fn a_folder_serves_every_tool_and_a_file_only_its_own() {
    let project = Project::new();
    project.agent("agents", Agent::named("One"));
    project.agent("agents", Agent::named("Two"));
    assert_eq!(project.connect(&["serve", "agents"]).names(), ["One", "Two"]);

    let mut single = project.connect(&["serve", "agents/two_agent.py"]);
    assert_eq!(single.names(), ["Two"]);
    assert_eq!(single.call("Two").text(), "Two");
    single.call("One").assert_unknown_tool("One");
}

#[test]
fn calls_keep_the_callers_environment_and_home() {
    in_both_modes(|project| {
        let project = project.with_env("API_KEY", "hunter2");
        project.agent("agents", Agent::environment());
        let seen = project.connect(&["serve", "agents"]).call("Env").structured();
        assert_eq!(seen["API_KEY"], "hunter2");
        assert_eq!(seen["HOME"], json!(project.path("../home")));
    });
}

#[test]
fn arguments_are_not_validated() {
    let project = Project::new();
    let agent = Agent::new("Lax", "return args.get('name', 'a default')")
        .metadata("'parameters': {'type': 'object', 'required': ['name']}");
    project.agent("agents", agent);
    let mut client = project.connect(&["serve", "agents"]);
    assert_eq!(client.call("Lax").text(), "a default");
}

#[test]
fn the_timeout_flag_or_variable_is_the_deadline() {
    let project = Project::new();
    project.agent("agents", Agent::new("Nap", "time.sleep(args['seconds'])"));
    let by_flag = project.connect(&["serve", "agents", "--timeout", "1"]);
    let mut command = project.rappmcp(&["serve", "agents"]);
    let by_variable = Client::connect(command.env("RAPPMCP_TIMEOUT", "1"), Era::Legacy);
    for mut client in [by_flag, by_variable] {
        let stopped = client.call_with("Nap", json!({"seconds": 600}));
        assert_mentions(&stopped.failure(), &["Nap"]);
        assert_eq!(client.call_with("Nap", json!({"seconds": 0})).text(), "None");
    }
}

#[test]
fn a_background_process_outlives_its_call() {
    in_both_modes(|project| {
        let start = "
            import subprocess
            subprocess.Popen([sys.executable, 'daemon.py'])
            return 'started'
        ";
        project.agent("agents", Agent::new("Start", start));
        project.write(
            "daemon.py",
            "
            import os, time
            for _ in range(3000):
                if os.path.exists('ping'):
                    os.rename('ping', 'pong')
                    break
                time.sleep(0.01)
            ",
        );
        let mut client = project.connect(&["serve", "agents"]);
        assert_eq!(client.call("Start").text(), "started");
        client.await_quiet();
        project.write("ping", "");
        eventually("the daemon answers", || project.path("pong").exists());
    });
}
