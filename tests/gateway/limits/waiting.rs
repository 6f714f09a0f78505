//! How many calls wait, and how many sessions stay open, under a memory cap.

use serde_json::json;

use crate::support::memory_cap::*;
use crate::support::{Agent, Client, Era, Project, assert_mentions, eventually};

/// One call to `First` holds the role's only slot. Cancelling the returned id frees it.
fn occupied(project: &Project) -> (Client, u64) {
    for agent in [Agent::sleeper("First"), Agent::named("Quick")] {
        project.agent("agents", agent);
    }
    project.dev_role("concurrency = 1");
    let mut client = serve(project, &DEV);
    let first = client.begin_call("First", json!({"seconds": 100}));
    eventually("the slot is taken", || project.data("dev", "First.started").exists());
    (client, first)
}

#[test]
fn a_tenant_may_have_1024_calls_waiting() {
    let project = Project::new();
    let (mut client, first) = occupied(&project);
    let waiting: Vec<u64> = (0..1024).map(|_| client.begin_call("Quick", json!({}))).collect();
    // These are small, since all must be answered before the queue's 30 s are over.
    let over: Vec<u64> = (0..3072).map(|_| client.begin_call("Quick", json!({}))).collect();
    for id in over {
        assert_mentions(&client.reply(id).failure(), &["queue is full", "1024"]);
    }

    let (last, others) = waiting.split_last().unwrap();
    others.iter().chain([&first]).for_each(|&id| client.cancel(id));
    assert_eq!(client.reply(*last).text(), "Quick");
}

#[test]
fn a_subject_may_have_256_sessions() {
    let project = sizing_project();
    let gateway = serve_http(&project);
    let token = project.issue(&["--role", "dev"]);
    let [first, second] = [(); 2].map(|()| gateway.connect(Era::Legacy, &token));
    let greeting = gateway.client(Era::Legacy, &token).greeting();
    let initialize = || greeting.clone().send();
    (2..256).for_each(|_| drop(initialize().expect(200)));

    // A session remembers its client's name.
    let heavy = greeting.clone().body(greeting.body.replace("tests", &"x".repeat(1 << 20)));
    for _ in 0..FAR >> 20 {
        assert_mentions(&heavy.clone().send().expect(429), &["256", "DELETE"]);
    }

    let other = project.issue(&["--role", "dev", "--subject", "other"]);
    for client in
        [first, gateway.connect(Era::Legacy, &other), gateway.connect(Era::Modern, &token)]
    {
        assert_eq!(client.names(), ["Size"]);
    }
    second.bare("DELETE").send().expect(200);
    assert_eq!([initialize().status, initialize().status], [200, 429]);
}
