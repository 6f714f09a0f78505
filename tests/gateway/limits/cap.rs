//! The memory cap that the other tests of this topic rely on.

use crate::support::memory_cap::{CAP, FAR, serve};
use crate::support::{Agent, Project, assert_mentions};

#[test]
fn a_process_under_the_cap_cannot_hold_the_far_size() {
    let project = Project::new();
    project.agent("agents", Agent::new("Hold", "return len(bytes(args['size']))"));
    let mut client = serve(&project, &["agents"]);
    let mut hold = |size: usize| client.call_with("Hold", serde_json::json!({"size": size}));
    assert_eq!(hold(CAP / 2).text(), (CAP / 2).to_string());
    assert_mentions(&hold(FAR).failure(), &["MemoryError"]);
}
