//! Calls run side by side up to the limit, and queue beyond it.

use serde_json::json;

use crate::support::{Agent, Client, Project, eventually, in_both_modes};

/// `Hold` runs until the test creates `release`.
fn serve_with_limit(project: &Project, limit: u32) -> Client {
    let hold = "
        data(args['name']).touch()
        while not data('release').exists():
            time.sleep(0.01)
        return args['name']
    ";
    project.agent("agents", Agent::new("Hold", hold));
    project.agent("agents", Agent::marking("Quick"));
    project.config(&format!("concurrency = {limit}\n[roles.dev]\nfolders = ['agents']"));
    project.serve("dev")
}

fn hold(project: &Project, client: &mut Client, name: &str) -> u64 {
    let id = client.begin_call("Hold", json!({"name": name}));
    eventually("the call runs", || project.data("dev", name).exists());
    id
}

fn release(project: &Project) {
    std::fs::write(project.data("dev", "release"), "").unwrap();
}

#[test]
fn calls_below_the_limit_overlap_and_each_gets_its_own_answer() {
    in_both_modes(|project| {
        let mut client = serve_with_limit(&project, 4);
        let held = ["a", "b", "c"].map(|name| (name, hold(&project, &mut client, name)));
        assert_eq!(client.call("Quick").text(), "Quick");
        release(&project);
        for (name, id) in held {
            assert_eq!(client.reply(id).text(), name);
        }
    });
}

#[test]
fn a_call_past_the_limit_waits_for_a_slot() {
    let project = Project::new();
    let mut client = serve_with_limit(&project, 1);
    let held = hold(&project, &mut client, "first");
    let queued = client.begin_call("Quick", json!({}));
    client.await_quiet();
    assert!(!project.data("dev", "Quick.ran").exists());
    assert_eq!(client.names(), ["Hold", "Quick"], "listing needs no slot");

    release(&project);
    assert_eq!(client.reply(held).text(), "first");
    assert_eq!(client.reply(queued).text(), "Quick");
}

#[test]
fn cancelling_frees_a_slot_and_a_cancelled_queued_call_never_runs() {
    in_both_modes(|project| {
        let mut client = serve_with_limit(&project, 1);
        let running = hold(&project, &mut client, "running");
        let queued = client.begin_call("Hold", json!({"name": "queued"}));
        client.cancel(queued);
        client.await_quiet();
        client.cancel(running);
        assert_eq!(client.call("Quick").text(), "Quick");
        assert!(!project.data("dev", "queued").exists());
    });
}

#[test]
fn a_burst_of_calls_is_answered_in_full() {
    in_both_modes(|project| {
        let mut client = project.serve_dev("", [Agent::echo()]);
        let ids: Vec<u64> =
            (0..24).map(|n| client.begin_call("Echo", json!({"text": n}))).collect();
        for (n, id) in ids.into_iter().enumerate() {
            assert_eq!(client.reply(id).text(), n.to_string());
        }
    });
}
