//! The release's `access --json` is still a baseline for `access --diff`.

use serde_json::{Value, json};

use crate::support::{Project, Run, assert_mentions};

fn diff(project: &Project) -> (Option<i32>, Value) {
    project.write_bytes("../access.json", project.released("access.json"));
    let mut access = project.rappmcp(&["access", "--config", "rappmcp.toml", "--json"]);
    let run = Run::of(access.args(["--diff", "../access.json"]));
    (run.code, serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run:#?}")))
}

#[test]
fn the_same_config_has_gained_and_lost_nothing() {
    let (code, changes) = diff(&Project::released_site());
    assert_eq!((&changes["gained"], &changes["lost"]), (&json!([]), &json!([])));
    assert_eq!(code, Some(0));
}

#[test]
fn a_wider_config_has_gained_what_was_added() {
    let project = Project::released_site();
    project.edit("rappmcp.toml", r#"deny = ["catalog_*"], network = false"#, "network = false");
    project.edit("rappmcp.toml", "network = false\ntimeout = 20", "network = true\ntimeout = 20");
    let (code, changes) = diff(&project);
    assert_eq!(code, Some(1));
    let gained = changes["gained"].as_array().unwrap();
    let who: Vec<_> = gained.iter().map(|it| json!([it["tenant"], it["role"]])).collect();
    assert_eq!(who, [json!(["acme", "offline"]), json!(["globex", "builder"])], "{changes}");
    assert_mentions(gained[0]["what"].as_str().unwrap(), &["network"]);
    assert_mentions(gained[1]["what"].as_str().unwrap(), &["catalog_find"]);
}
