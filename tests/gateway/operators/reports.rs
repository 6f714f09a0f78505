//! `check`, `access` and `explain` know of approvers and operators.

use super::config;
use crate::support::assert_mentions;

#[test]
fn access_shows_them_and_its_diff_counts_each_widening_as_a_gain() {
    let project = super::project("");
    let access = |more: &[&str]| {
        project.run(&[&["access", "--config", "rappmcp.toml", "--tenant", "acme"], more].concat())
    };
    assert_mentions(
        access(&[]).success(),
        &["oncall approves the calls of dev", "admin can control its tenant"],
    );
    project.write("../cache/old.json", access(&["--json"]).success());
    let diff = |from, to| {
        project.config(&config("").replace(from, to));
        access(&["--diff", "../cache/old.json"])
    };
    assert_mentions(
        &diff("'view'", "'control'").refusal(),
        &["viewer gained operating its tenant: control"],
    );
    assert_mentions(
        &diff("approvers = ['oncall']", "").refusal(),
        &["dev gained approving its own calls"],
    );
    assert_mentions(
        &diff("= ['oncall']", "= ['oncall', 'viewer']").refusal(),
        &["viewer gained approving the calls of dev"],
    );
    assert_mentions(diff("'control'", "'view'").success(), &["admin lost operating"]);
    let overridden = "[tenants.acme]\noverride.admin.operate = 'none'\noverride.viewer.timeout = 5";
    assert_mentions(diff("[tenants.acme]", overridden).success(), &["0 gained, 2 lost"]);
}

#[test]
fn a_mistake_in_the_new_keys_is_named_with_its_fix() {
    let project = super::project("");
    for (from, to, facts) in [
        ("= ['oncall']", "= ['oncal']", ["`approvers`", "did you mean `oncall`"]),
        ("'view'", "'read'", ["view", "control"]),
        ("sandbox =", "http.scopes = ['openid mcp']\nsandbox =", ["`scopes`", "one word"]),
    ] {
        project.config(&config("").replace(from, to));
        assert_mentions(&project.run(&["check", "--config", "rappmcp.toml"]).refusal(), &facts);
    }
}
