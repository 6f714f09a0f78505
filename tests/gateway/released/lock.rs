//! The release's lock still serves all that it lists, and nothing else.

use crate::support::Project;
use crate::support::released::BUILDER;

const LOCKED: [&str; 6] = ["Deploy", "Recall", "v_Chart", "do_test", "do_lint", "catalog_find"];

fn withheld(project: &Project) -> Vec<&'static str> {
    let served = project.tools(&BUILDER).names();
    LOCKED.into_iter().filter(|name| !served.iter().any(|it| it == name)).collect()
}

#[test]
fn every_locked_tool_is_served_and_the_lock_is_left_alone() {
    let project = Project::released_site();
    assert_eq!(withheld(&project), [""; 0]);
    let mut client = project.connect(&[&["serve"], &BUILDER[..]].concat());
    assert_eq!(client.call("v_Chart").text(), "charted");
    assert_eq!(client.call("catalog_find").text(), "found in main");
    assert_eq!(project.read("rappmcp.lock"), project.released("site/work/rappmcp.lock"));
}

#[test]
fn an_edit_withholds_the_tools_that_it_touches() {
    for (file, old, new, expected) in [
        ("agents/deploy_agent.py", "deploys to", "ships to", &["Deploy"][..]),
        ("agents/lib/hosts.py", "one.test", "three.test", &["Deploy", "Recall"]),
        ("vendor/deep/chart_agent.py", "charted", "drawn", &["v_Chart"]),
        ("AGENTS.md", "A sample", "Another", &["do_test", "do_lint"]),
        ("server/catalog.sh", "Find an item.", "Find anything.", &["catalog_find"]),
        ("rappmcp.toml", r#"["sh", "#, r#"["sh", "--", "#, &["catalog_find"]),
    ] {
        let project = Project::released_site();
        project.edit(file, old, new);
        assert_eq!(withheld(&project), expected, "after an edit of {file}");
    }
}
