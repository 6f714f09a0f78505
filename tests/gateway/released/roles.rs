//! Each role has the tools, guards and limits that the release gave it.

use serde_json::{Value, json};

use crate::support::released::BUILDER;
use crate::support::{Project, Run, assert_mentions};

#[track_caller]
fn assert_as_released(project: &Project, report: &str, flags: &[&str]) {
    let released = project.released_json(&format!("roles/{report}.json"));
    let names = project.tools(flags).names();
    assert_eq!(json!(names), released["tools"], "the tools of {report}");
    for name in &names {
        let run = Run::of(project.rappmcp(&["explain", name, "--json"]).args(flags));
        let now: Value = serde_json::from_str(run.success()).unwrap();
        let then = &released["explain"][name];
        // A later version may report more limits.
        for (limit, value) in then["limits"].as_object().unwrap() {
            assert_eq!(now["limits"].get(limit), Some(value), "{limit} of {name} in {report}");
        }
        for guard in ["approval", "rules", "bound"] {
            assert_eq!(now.get(guard), Some(&then[guard]), "{guard} of {name} in {report}");
        }
    }
}

#[track_caller]
fn assert_tenant_as_released(tenant: &str, roles: &[&str]) {
    let project = Project::released_site();
    for role in roles {
        let flags = ["--config", "rappmcp.toml", "--tenant", tenant, "--role", role];
        assert_as_released(&project, &format!("{tenant}/{role}"), &flags);
    }
}

#[test]
fn the_stock_roles_are_unchanged_under_version_1_and_lose_nothing_with_no_config() {
    let project = Project::new().with_env("SA_SERVER_URL", "http://127.0.0.1:9");
    for role in ["implementor", "auditor", "reviewer", "deployer"] {
        project.config(&format!("roles.{role}.extends = 'stock:{role}'"));
        let report = format!("stock/{role}");
        assert_as_released(&project, &report, &["--config", "rappmcp.toml", "--role", role]);
        let released = project.released_json(&format!("roles/{report}.json"));
        let released = released["tools"].as_array().unwrap();
        let names = project.tools(&["--no-config", "--role", role]).names();
        assert_eq!(names[..released.len()], released[..]);
    }
}

#[test]
fn the_roles_that_init_wrote_are_unchanged() {
    let project = Project::released_init();
    for role in ["reviewer", "implementor"] {
        let flags = ["--config", "rappmcp.toml", "--role", role];
        assert_as_released(&project, &format!("init/{role}"), &flags);
    }
}

#[test]
fn roles_that_extend_stock_roles_are_unchanged() {
    assert_tenant_as_released("acme", &["implementor", "auditor", "reviewer"]);
}

#[test]
fn a_configs_own_roles_are_unchanged() {
    assert_tenant_as_released("acme", &["builder", "lead", "offline"]);
}

#[test]
fn roles_that_a_tenant_overrides_are_unchanged() {
    assert_tenant_as_released("globex", &["builder", "reviewer"]);
}

#[test]
fn a_rule_and_bound_arguments_still_govern_a_call() {
    let project = Project::released_site();
    let mut client = project.connect(&[&["serve"], &BUILDER[..]].concat());
    let mut deploy = |to| client.call_with("Deploy", json!({"environment": to, "owner": "other"}));
    assert_eq!(deploy("staging").text(), "local deploys to staging, dry run True");
    assert_mentions(&deploy("production").failure(), &["This role deploys to staging only."]);
}
