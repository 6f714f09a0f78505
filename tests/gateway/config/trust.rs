//! A config that was found rather than named loads only while its content is trusted.

use crate::support::{Agent, Project, Run, assert_mentions};

const FOUND: [&str; 4] = ["tools", "--json", "--role", "dev"];

fn project_with_config() -> Project {
    let project = Project::new();
    let agent = Agent::named("Ping").on_import("data('imported').touch()");
    project.agent("agents", agent);
    project.dev_role("");
    project
}

fn tools_in(project: &Project, folder: &str) -> Run {
    Run::of(project.rappmcp(&FOUND).current_dir(project.path(folder)))
}

#[track_caller]
fn assert_untrusted(run: &Run) {
    let facts = ["rappmcp.toml", "trust", "--config", "--no-config"];
    assert_mentions(run.usage_error(), &facts);
}

#[test]
fn a_found_config_runs_nothing_until_it_is_trusted() {
    let project = project_with_config();
    assert_untrusted(&project.run(&["serve", "--role", "dev"]));
    assert_untrusted(&project.run(&["call", "Ping", "--role", "dev"]));
    assert_untrusted(&project.run(&FOUND));
    assert!(!project.data("dev", "imported").exists());

    project.run(&["trust"]).success();
    assert_eq!(project.run(&FOUND).names(), ["Ping"]);
    assert!(project.data("dev", "imported").exists());
}

#[test]
fn a_config_in_the_project_root_needs_trust_too() {
    let project = project_with_config();
    let root = project.path("../work");
    let project = project.with_env("SA_PROJECT_ROOT", root.to_str().unwrap());
    assert_untrusted(&tools_in(&project, "../cache"));
    project.run(&["trust"]).success();
    assert_eq!(tools_in(&project, "../cache").names(), ["Ping"]);
}

#[test]
fn naming_a_config_needs_no_trust_and_grants_none() {
    let project = project_with_config();
    assert_eq!(project.tools_of("dev").names(), ["Ping"]);
    assert_untrusted(&project.run(&FOUND));
}

#[test]
fn trust_covers_the_configs_content_and_not_the_agents() {
    let project = project_with_config();
    project.run(&["trust"]).success();
    project.agent("agents", Agent::named("Pong"));
    assert_eq!(project.run(&FOUND).names(), ["Ping", "Pong"]);

    project.dev_role("deny = ['Ping']");
    assert_untrusted(&project.run(&FOUND));
    project.run(&["trust"]).success();
    assert_eq!(project.run(&FOUND).names(), ["Pong"]);
}

#[test]
fn trust_extends_to_linked_worktrees_and_not_to_clones() {
    let project = project_with_config();
    project.git(&["init"]);
    project.git(&["add", "."]);
    project.git(&["commit", "-m", "Start"]);
    project.git(&["worktree", "add", "../linked"]);
    project.git(&["clone", ".", "../clone"]);
    assert_untrusted(&tools_in(&project, "../linked"));

    project.run(&["trust"]).success();
    assert_eq!(tools_in(&project, "../linked").names(), ["Ping"]);
    assert_untrusted(&tools_in(&project, "../clone"));

    let edited = project.read("rappmcp.toml") + "pass_env = ['*']";
    project.write("../linked/rappmcp.toml", &edited);
    assert_untrusted(&tools_in(&project, "../linked"));
}

#[test]
fn an_untrusted_edit_is_not_reloaded_until_it_is_trusted() {
    let project = project_with_config();
    project.agent("agents", Agent::named("Deploy"));
    project.dev_role("deny = ['Deploy']");
    project.run(&["trust"]).success();
    let mut client = project.connect(&["serve", "--role", "dev"]);
    assert_eq!(client.names(), ["Ping"]);

    project.dev_role("");
    client.await_log(&["trust"]);
    client.call("Deploy").assert_unknown_tool("Deploy");
    project.run(&["trust"]).success();
    client.await_names(&["Deploy", "Ping"]);
}

#[test]
fn trust_with_no_config_here_says_so() {
    let run = Project::new().run(&["trust"]);
    assert_mentions(run.usage_error(), &["rappmcp.toml"]);
}
