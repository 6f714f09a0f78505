//! Which role a caller gets, and which tools that role gets.

use crate::support::{
    Agent, Client, Era, Project, Run, assert_mentions, assert_omits, eventually, in_both_eras,
};

const ROLES: &str = r#"
[roles.reviewer]
folders = ["agents"]
deny = ["Deploy*"]

[roles.deployer]
folders = ["agents", "private"]
"#;

/// The reviewer lacks `Deploy` by a filter and `Rotate` by a folder.
fn add_two_roles(project: &Project) {
    project.agent("agents", Agent::marking("Deploy").system_context("ship it"));
    project.agent("agents", Agent::marking("Read").system_context("be kind"));
    project.agent("private", Agent::marking("Rotate").system_context("new key"));
    project.config(ROLES);
}

fn tools_with_sa_role(project: &Project, role: &str, args: &[&str]) -> Run {
    let mut command = project.rappmcp(&["tools", "--json", "--config", "rappmcp.toml"]);
    Run::of(command.args(args).env("SA_ROLE", role))
}

#[test]
fn each_role_lists_only_its_own_tools() {
    in_both_eras(|project| {
        add_two_roles(&project);
        assert_eq!(project.serve("reviewer").names(), ["Read"]);
        let all = project.serve("deployer").names();
        assert_eq!(all, ["Deploy", "Read", "Rotate"]);
    });
}

#[test]
fn a_hidden_tool_is_unknown_under_any_spelling_and_never_runs() {
    in_both_eras(|project| {
        add_two_roles(&project);
        let mut reviewer = project.serve("reviewer");
        for name in ["Deploy", "deploy", "DEPLOY", "Deploy ", "Deplyo", "Rotate"] {
            reviewer.call(name).assert_unknown_tool(name);
        }
        assert_eq!(reviewer.call("Read").text(), "Read");
        assert!(project.data("reviewer", "Read.ran").exists());
        assert!(!project.data("reviewer", "Deploy.ran").exists());
        assert!(!project.data("reviewer", "Rotate.ran").exists());

        assert_eq!(project.serve("deployer").call("Deploy").text(), "Deploy");
    });
}

#[test]
fn a_hidden_tool_and_an_absent_one_get_the_same_bytes() {
    in_both_eras(|project| {
        add_two_roles(&project);
        let hidden = project.serve("reviewer").call("Deploy");
        std::fs::remove_file(project.path("agents/deploy_agent.py")).unwrap();
        let absent = project.serve("deployer").call("Deploy");
        absent.assert_unknown_tool("Deploy");
        assert_eq!(hidden.0.to_string(), absent.0.to_string());
    });
}

#[test]
fn instructions_come_only_from_visible_agents() {
    in_both_eras(|project| {
        add_two_roles(&project);
        let instructions = |role| project.serve(role).greeting["instructions"].to_string();
        let limited = instructions("reviewer");
        assert_mentions(&limited, &["be kind"]);
        assert_omits(&limited, &["ship it", "new key", "Deploy", "Rotate"]);
        assert_mentions(&instructions("deployer"), &["be kind", "ship it", "new key"]);
    });
}

#[test]
fn a_revoked_tool_is_refused_though_the_client_keeps_its_old_list() {
    in_both_eras(|project| {
        let mut client = project.serve_dev("", [Agent::named("Deploy"), Agent::named("Read")]);
        assert_eq!(client.names(), ["Deploy", "Read"]);
        assert_eq!(client.call("Deploy").text(), "Deploy");

        project.dev_role("deny = ['Deploy']");
        eventually("the call is refused", || client.call("Deploy").0.get("error").is_some());
        client.call("Deploy").assert_unknown_tool("Deploy");
        assert_eq!(client.call("Read").text(), "Read");
    });
}

#[test]
fn tools_and_deny_are_globs_and_deny_wins() {
    let project = Project::new();
    for name in ["ReadCode", "ReadKeys", "Write"] {
        project.agent("agents", Agent::named(name));
    }
    for (settings, expected) in [
        ("", &["ReadCode", "ReadKeys", "Write"][..]),
        ("tools = ['Read*']", &["ReadCode", "ReadKeys"]),
        ("tools = ['Read']", &[]),
        ("tools = []", &[]),
        ("deny = ['*Keys']", &["ReadCode", "Write"]),
        ("tools = ['ReadKeys', 'Write']\ndeny = ['R*']", &["Write"]),
    ] {
        project.dev_role(settings);
        assert_eq!(project.tools_of("dev").names(), expected, "{settings}");
    }
}

#[test]
fn extends_replaces_keys_but_adds_up_denials() {
    let project = Project::new();
    for name in ["A", "B", "C", "D"] {
        project.agent("agents", Agent::named(name));
    }
    project.config(
        r#"
        [roles.base]
        folders = ["agents"]
        tools = ["A", "B"]
        deny = ["A"]

        [roles.wider]
        extends = "base"
        tools = ["*"]
        deny = ["C"]

        [roles.grandchild]
        extends = "wider"
        deny = []
        "#,
    );
    assert_eq!(project.tools_of("base").names(), ["B"]);
    assert_eq!(project.tools_of("wider").names(), ["B", "D"]);
    assert_eq!(project.tools_of("grandchild").names(), ["B", "D"]);
}

#[test]
fn the_flag_outranks_sa_role_which_outranks_the_default() {
    let project = Project::new();
    add_two_roles(&project);
    project.config(&format!("default_role = 'reviewer'\n{ROLES}"));
    let by_default = project.tools(&["--config", "rappmcp.toml"]);
    assert_eq!(by_default.names(), ["Read"]);
    let by_variable = tools_with_sa_role(&project, "deployer", &[]);
    assert_eq!(by_variable.names(), ["Deploy", "Read", "Rotate"]);
    let by_flag = tools_with_sa_role(&project, "deployer", &["--role", "reviewer"]);
    assert_eq!(by_flag.names(), ["Read"]);
}

#[test]
fn an_unknown_sa_role_falls_back_to_the_default_and_names_the_fix() {
    let project = Project::new();
    add_two_roles(&project);
    project.config(&format!("default_role = 'reviewer'\n{ROLES}"));
    for role in ["", "${SA_ROLE}", "stranger"] {
        let mut command = project.rappmcp(&["serve", "--config", "rappmcp.toml"]);
        let mut client = Client::connect(command.env("SA_ROLE", role), Era::Legacy);
        assert_eq!(client.names(), ["Read"], "SA_ROLE={role:?}");
        client.await_log(&["SA_ROLE", "--role"]);
    }
}

#[test]
fn an_unknown_sa_role_is_an_error_where_there_is_no_default() {
    let project = Project::new();
    add_two_roles(&project);
    for role in ["", "${SA_ROLE}", "stranger"] {
        let run = tools_with_sa_role(&project, role, &[]);
        assert_mentions(run.usage_error(), &["SA_ROLE", "--role"]);
    }
    let known = tools_with_sa_role(&project, "reviewer", &[]);
    assert_eq!(known.names(), ["Read"]);
}

#[test]
fn an_empty_or_unexpanded_sa_role_never_means_drop_in_mode() {
    let project = Project::new();
    project.agent("agents", Agent::environment());
    let project = project.with_env("CANARY", "inherited");
    for role in ["", "${SA_ROLE}"] {
        let mut serve = project.rappmcp(&["serve", "agents"]);
        let mut fallback = Client::connect(serve.env("SA_ROLE", role), Era::Legacy);
        let seen = fallback.call("Env").structured();
        assert_eq!(seen["SA_ROLE"], "auditor");
        assert_omits(&seen.to_string(), &["CANARY"]);
        fallback.await_log(&["SA_ROLE", "--role"]);
    }
    let mut drop_in = project.connect(&["serve", "agents"]);
    assert_eq!(drop_in.names(), ["Env"]);
    assert_eq!(drop_in.call("Env").structured()["CANARY"], "inherited");
}

#[test]
fn an_unknown_role_flag_never_falls_back() {
    let project = Project::new();
    add_two_roles(&project);
    project.config(&format!("default_role = 'reviewer'\n{ROLES}"));
    let run = project.run(&["serve", "--config", "rappmcp.toml", "--role", "reviwer"]);
    assert_mentions(run.usage_error(), &["reviwer", "reviewer"]);
    assert_eq!(project.tools_of("reviewer").names(), ["Read"]);
}

#[test]
fn a_config_with_no_role_chosen_asks_for_one() {
    let project = Project::new();
    add_two_roles(&project);
    let run = project.run(&["serve", "--config", "rappmcp.toml"]);
    assert_mentions(run.usage_error(), &["--role", "reviewer", "deployer"]);
}

#[test]
fn a_path_is_one_more_folder_under_the_roles_filter() {
    let project = Project::new();
    add_two_roles(&project);
    project.agent("extra", Agent::named("DeployFast"));
    project.agent("extra", Agent::named("Lint"));
    let run = project.tools(&["extra", "--config", "rappmcp.toml", "--role", "reviewer"]);
    assert_eq!(run.names(), ["Read", "Lint"]);
}
