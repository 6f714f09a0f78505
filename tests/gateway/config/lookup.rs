//! Which config a command uses.

use crate::support::{Agent, Project, Run, assert_omits};

/// Writes a config whose role `dev` has one tool, named for where that config is.
fn config_at(project: &Project, folder: &str, tool: &str) {
    project.agent(&format!("{folder}/agents"), Agent::named(tool));
    let config = "default_role = 'dev'\n[roles.dev]\nfolders = ['agents']";
    project.write(&format!("{folder}/rappmcp.toml"), config);
}

#[test]
fn each_place_outranks_the_ones_after_it() {
    let project = Project::new();
    config_at(&project, "../config/rappmcp", "User");
    assert_eq!(project.tools(&[]).names(), ["User"]);

    config_at(&project, ".", "Current");
    project.run(&["trust"]).success();
    assert_eq!(project.tools(&[]).names(), ["Current"]);

    config_at(&project, "../root", "Root");
    let root = project.path("../root");
    let project = project.with_env("SA_PROJECT_ROOT", root.to_str().unwrap());
    project.run(&["trust"]).success();
    assert_eq!(project.tools(&[]).names(), ["Root"]);

    config_at(&project, "variable", "Variable");
    let project = project.with_env("RAPPMCP_CONFIG", "variable/rappmcp.toml");
    assert_eq!(project.tools(&[]).names(), ["Variable"]);

    config_at(&project, "flag", "Flag");
    assert_eq!(project.tools(&["--config", "flag/rappmcp.toml"]).names(), ["Flag"]);
}

#[test]
fn a_path_with_no_role_ignores_configs_that_were_not_named() {
    let project = Project::new();
    config_at(&project, "../config/rappmcp", "User");
    config_at(&project, ".", "Current");
    project.agent("loose", Agent::named("Loose"));
    assert_eq!(project.tools(&["loose"]).names(), ["Loose"]);

    project.run(&["trust"]).success();
    let in_role = project.tools(&["loose", "--role", "dev"]);
    assert_eq!(in_role.names(), ["Current", "Loose"]);
    let project = project.with_env("RAPPMCP_CONFIG", "rappmcp.toml");
    assert_eq!(project.tools(&["loose"]).names(), ["Current", "Loose"]);
}

#[test]
fn no_config_skips_every_place() {
    let project = Project::new().with_env("RAPPMCP_CONFIG", "rappmcp.toml");
    config_at(&project, "../config/rappmcp", "User");
    config_at(&project, ".", "Current");
    project.agent("loose", Agent::named("Loose"));
    assert_eq!(project.tools(&["loose", "--no-config"]).names(), ["Loose"]);
    let in_role = project.tools(&["--no-config", "--role", "dev"]);
    assert_omits(in_role.usage_error(), &["Current", "User"]);
}

#[test]
fn a_named_config_that_is_missing_never_falls_through_to_another() {
    let project = Project::new();
    config_at(&project, "../config/rappmcp", "User");
    let run = Run::of(project.rappmcp(&["tools"]).env("RAPPMCP_CONFIG", "gone.toml"));
    assert!(run.usage_error().contains("gone.toml"));
    assert_eq!(project.tools(&[]).names(), ["User"]);
}
