//! `tools`, `call` and `init`.

use serde_json::Value;

use crate::support::{Agent, Project, Run, assert_mentions, assert_omits};

fn call_as_dev(project: &Project, args: &[&str]) -> Run {
    let mut command = project.rappmcp(&["call", "--config", "rappmcp.toml", "--role", "dev"]);
    Run::of(command.args(args))
}

#[test]
fn tools_prints_the_roles_tools_and_what_was_skipped() {
    let project = Project::new();
    project.agent("agents", Agent::echo());
    project.agent("agents", Agent::named("Needy").on_import("import absent_package"));
    project.dev_role("");
    let run = project.run(&["tools", "--config", "rappmcp.toml", "--role", "dev"]);
    let facts = ["About Echo", "needy_agent.py", "absent_package"];
    assert_mentions(run.success(), &facts);
}

#[test]
fn tools_json_is_what_a_client_is_sent() {
    let project = Project::new();
    let agents = [Agent::echo().metadata("'read_only': True"), Agent::named("Z")];
    let listed = project.serve_dev("", agents).list();
    let printed: Value = serde_json::from_str(project.tools_of("dev").success()).unwrap();
    assert_eq!(printed["tools"].as_array().unwrap().len(), 2);
    assert_eq!(printed["tools"], listed["tools"]);
}

#[test]
fn tools_hints_at_recursive_only_when_the_agents_lie_deeper() {
    let project = Project::new();
    project.agent("agents/team", Agent::echo());
    assert_mentions(project.run(&["tools", "agents"]).success(), &["--recursive"]);
    let direct = project.run(&["tools", "agents/team"]);
    assert_omits(direct.success(), &["--recursive"]);
    assert_eq!(project.tools(&["agents", "--recursive"]).names(), ["Echo"]);
}

#[test]
fn call_prints_the_text_and_nothing_else() {
    let project = Project::new();
    project.agent("agents", Agent::echo().on_import("print('noise')"));
    project.dev_role("");
    let arguments = r#"{"text": "héllo"}"#;
    let in_role = call_as_dev(&project, &["Echo", arguments]);
    assert_eq!(in_role.success(), "héllo\n");
    let by_path = project.run(&["call", "Echo", arguments, "--path", "agents"]);
    assert_eq!(by_path.success(), "héllo\n");
}

#[test]
fn call_exits_1_when_the_tool_fails() {
    let project = Project::new();
    project.agent("agents", Agent::new("Fail", "raise RuntimeError('no luck')"));
    project.dev_role("");
    let message = call_as_dev(&project, &["Fail"]).refusal();
    assert_mentions(&message, &["Error: no luck"]);
}

#[test]
fn call_goes_through_the_roles_policy() {
    let project = Project::new();
    project.agent("agents", Agent::marking("Deploy"));
    project.dev_role("deny = ['Deploy']");
    let message = call_as_dev(&project, &["Deploy"]).refusal();
    assert_mentions(&message, &["Unknown tool: Deploy"]);
    assert!(!project.data("dev", "Deploy.ran").exists());

    project.dev_role("");
    assert_eq!(call_as_dev(&project, &["Deploy"]).success(), "Deploy\n");
    assert!(project.data("dev", "Deploy.ran").exists());
}

#[test]
fn call_takes_only_a_json_object() {
    let project = Project::new();
    project.agent("agents", Agent::named("Ping"));
    project.dev_role("");
    for arguments in ["{oops", "[1]"] {
        let run = call_as_dev(&project, &["Ping", arguments]);
        assert_mentions(run.usage_error(), &["JSON"]);
    }
    assert_eq!(call_as_dev(&project, &["Ping", "{}"]).success(), "Ping\n");
}

#[test]
fn call_shows_a_traceback_that_a_person_can_read() {
    let project = Project::new();
    project.agent("agents", Agent::new("Look", "return {}['c']"));
    let run = project.run(&["call", "Look", "--path", "agents"]);
    assert_eq!(run.stdout, "Error: KeyError: 'c'\n");
    assert_mentions(&run.refusal(), &["\n  | Traceback", "\n  |     return {}['c']\n"]);
    assert_omits(&run.stderr, &["_rappmcp"]);
}

#[test]
fn init_with_a_path_serves_the_agents_already_there() {
    let project = Project::new();
    project.agent("Zoë's agents", Agent::echo());
    project.run(&["init", "Zoë's agents"]).success();
    assert_eq!(project.tools(&["--role", "implementor"]).names()[0], "Echo");
}

#[test]
fn init_never_overwrites_or_trusts_an_existing_config() {
    let project = Project::new();
    project.dev_role("");
    let before = project.read("rappmcp.toml");
    let run = project.run(&["init"]);
    assert_ne!(run.code, Some(0));
    assert_mentions(&run.stderr, &["rappmcp.toml"]);
    assert_eq!(project.read("rappmcp.toml"), before);
    assert_mentions(project.tools(&["--role", "dev"]).usage_error(), &["trust"]);
}

#[test]
fn init_never_overwrites_an_agent() {
    let project = Project::new();
    project.run(&["init"]).success();
    let first_agent = std::fs::read_dir(project.path("agents")).unwrap().next();
    let first_agent = first_agent.unwrap().unwrap().path();
    std::fs::write(&first_agent, "# mine").unwrap();
    std::fs::remove_file(project.path("rappmcp.toml")).unwrap();
    project.run(&["init"]).success();
    assert_eq!(std::fs::read_to_string(first_agent).unwrap(), "# mine");
}

#[test]
fn version_prints_the_crates() {
    let run = Project::new().run(&["--version"]);
    assert_mentions(run.success(), &[env!("CARGO_PKG_VERSION")]);
}
