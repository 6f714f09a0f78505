//! The release's audit trail grows by lines that its readers still understand.

use std::mem::discriminant;

use serde_json::Value;

use crate::support::Project;

const TRACEPARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
/// The fields that differ from run to run, or are prose.
const FREE: [&str; 4] = ["time", "call_id", "duration_ms", "reason"];

fn lines(trail: &str) -> Vec<Value> {
    trail.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_same_calls_append_lines_with_every_old_field() {
    let project = Project::released_site().with_env("TRACEPARENT", TRACEPARENT);
    let token = project.released("tokens/kept.jwt");
    let project = project.with_env("RAPPMCP_TOKEN", token.trim());
    let old = project.released("audit.jsonl");
    project.write_bytes("../audit.jsonl", &old);

    let call = |tool, json| project.run(&["call", tool, json, "--config", "rappmcp.toml"]);
    call("Deploy", r#"{"environment": "staging"}"#).success();
    call("Deploy", r#"{"environment": "production"}"#).refusal();
    call("Purge", "{}").refusal();

    let trail = project.read("../audit.jsonl");
    let added = trail.strip_prefix(&old).unwrap_or_else(|| panic!("old lines changed:\n{trail}"));
    let (old, new) = (lines(&old), lines(added));
    assert_eq!((old.len(), new.len()), (4, 4), "{added}");
    for (old, new) in old.iter().zip(&new) {
        for (field, then) in old.as_object().unwrap() {
            let now = new.get(field).unwrap_or_else(|| panic!("no {field} in {new}"));
            if FREE.contains(&field.as_str()) {
                assert_eq!(discriminant(now), discriminant(then), "the type of {field} in {new}");
                assert_eq!(now.is_u64(), then.is_u64(), "the type of {field} in {new}");
            } else {
                assert_eq!(now, then, "{field} in {new}");
            }
        }
        humantime::parse_rfc3339(new["time"].as_str().unwrap()).unwrap();
    }
}
