//! Rates, concurrency, and a queue that is fair between tenants.

use serde_json::{Value, json};

use crate::support::http::{HttpClient, Pending};
use crate::support::tenants::*;
use crate::support::{Agent, Era, Project, assert_mentions, eventually};

fn hold(client: &HttpClient, label: &str) -> Pending {
    client.calling("Hold", json!({"label": label})).begin()
}

fn started(project: &Project, field: &str) -> Vec<Value> {
    let starts = trail(project).into_iter().filter(|line| line["event"] == "start");
    starts.map(|line| line[field].clone()).collect()
}

#[test]
fn rates_count_per_subject_and_tenant_and_refused_calls_spend_nothing() {
    let project = two_tenants();
    let schema = "'parameters': {'type': 'object', 'properties': {'n': {'type': 'integer'}}}";
    project.agent("agents", Agent::named("Count").metadata(schema));
    let dev = "rate = '2/h'\ndeny = ['Echo']";
    configure(&project, &Settings { dev, acme: "rate = '3/h'", ..<_>::default() });
    let gateway = project.serve_http(&[]);
    let connect = |tenant, subject| {
        gateway.connect(Era::Modern, &token(&project, tenant, &["--subject", subject]))
    };

    let first = connect("acme", "first");
    for _ in 0..3 {
        first.call("Absent").assert_unknown_tool("Absent");
        first.call("Echo").assert_unknown_tool("Echo");
        assert_mentions(&first.call_with("Count", json!({"n": "x"})).failure(), &["schema"]);
    }
    first.call("Count").text();
    first.call("Count").text();
    for client in [&first, &connect("acme", "first")] {
        assert_mentions(&client.call("Count").failure(), &["role's `rate`", "Try again in"]);
    }
    let second = connect("acme", "second");
    second.call("Count").text();
    // Had the first of these spent the subject's last call, the next would name the role.
    for _ in 0..2 {
        assert_mentions(&second.call("Count").failure(), &["tenant's `rate`", "3 calls"]);
    }
    connect("globex", "first").call("Count").text();
    assert_eq!(started(&project, "tenant"), ["acme", "acme", "acme", "globex"]);
}

#[test]
fn a_rate_comes_back_with_time() {
    let project = Project::new();
    let mut client = project.serve_dev("rate = '1/s'", [Agent::named("Count")]);
    eventually("a call is refused", || client.call("Count").result()["isError"] == true);
    eventually("a call runs", || client.call("Count").result()["isError"] != true);
}

#[test]
fn a_full_role_or_tenant_holds_up_only_its_own_calls() {
    let project = two_tenants();
    project.agent("agents", holder());
    let (dev, acme) = ("concurrency = 1", "concurrency = 2");
    configure(&project, &Settings { top: METRICS, dev, acme, ..<_>::default() });
    let mut gateway = project.serve_http(&[]);
    let [acme, globex] = clients(&project, &gateway, Era::Modern);
    let ops = acme.with_token(&project.issue(&["--role", "ops", "--tenant", "acme"]));

    let first = hold(&acme, "first");
    await_held(&project, "acme", "first");
    let _second = hold(&acme, "second");
    await_load(&mut gateway, 1, 1);
    let _of_ops = hold(&ops, "third");
    await_load(&mut gateway, 2, 1);
    let _over_tenant = hold(&ops, "fourth");
    await_load(&mut gateway, 2, 2);
    assert_eq!(globex.call_with("Echo", json!({"text": "free"})).text(), "free");

    release(&project, "acme", "first");
    assert_eq!(first.response().reply().text(), "first");
    await_held(&project, "acme", "second");
    await_load(&mut gateway, 2, 1);
    assert_eq!(started(&project, "role"), ["dev", "ops", "dev", "dev"]);
}

#[test]
fn another_tenant_takes_the_next_slot_past_200_waiting_calls() {
    let project = two_tenants();
    project.agent("agents", holder());
    configure(
        &project,
        &Settings { top: &format!("concurrency = 2\n{METRICS}"), ..<_>::default() },
    );
    let mut gateway = project.serve_http(&[]);
    let [acme, globex] = clients(&project, &gateway, Era::Modern);
    let _first = hold(&acme, "first");
    await_held(&project, "acme", "first");
    let _backlog: Vec<_> = (1..200).map(|_| hold(&acme, "slow")).collect();
    await_load(&mut gateway, 2, 198);
    let quick = globex.calling("Echo", json!({"text": "next"})).begin();
    await_load(&mut gateway, 2, 199);

    release(&project, "acme", "first");
    assert_eq!(quick.response().reply().text(), "next");
    await_load(&mut gateway, 2, 197);
    assert_eq!(started(&project, "tenant"), ["acme", "acme", "globex", "acme"]);
}

#[test]
fn a_waiting_call_reports_progress_and_cancelling_frees_its_place() {
    std::thread::scope(|scope| {
        for era in [Era::Legacy, Era::Modern] {
            scope.spawn(move || wait_and_cancel(era));
        }
    });
}

fn wait_and_cancel(era: Era) {
    let project = two_tenants();
    project.agent("agents", holder());
    let dev = "concurrency = 1\nrate = '2/h'";
    configure(&project, &Settings { top: METRICS, dev, ..<_>::default() });
    let mut gateway = project.serve_http(&[]);
    let [acme, _] = clients(&project, &gateway, era);
    let begin = |id, label| {
        let params =
            json!({"name": "Hold", "arguments": {"label": label}, "_meta": {"progressToken": id}});
        acme.message_with_id(id, "tools/call", params).begin()
    };
    // A newer client cancels by hanging up.
    let cancel = |id: u64| {
        if era == Era::Legacy {
            acme.notify("notifications/cancelled", json!({"requestId": id}));
        }
    };

    let running = begin(1, "running");
    let _pid = await_held(&project, "acme", "running");
    let mut queued = begin(2, "queued").response();
    let [notice, heartbeat] = [(); 2].map(|()| queued.event().unwrap()["params"].clone());
    assert_eq!(notice["message"], "waiting for a free slot");
    assert!(heartbeat["progress"].as_f64() > notice["progress"].as_f64(), "{heartbeat}");
    cancel(2);
    drop(queued);
    await_load(&mut gateway, 1, 0);

    // The cancelled call gave back the second of the two that the rate allows.
    let next = acme.calling("Echo", json!({"text": "next"})).begin();
    await_load(&mut gateway, 1, 1);
    cancel(1);
    drop(running);
    assert_eq!(next.response().reply().text(), "next");
    #[cfg(target_os = "linux")]
    eventually("the cancelled call is gone", || !crate::support::processes::is_running(_pid));
    assert!(!data(&project, "acme", "queued.pid").exists());
    let cancelled = trail(&project).into_iter().filter(|line| line["outcome"] == "cancelled");
    assert_eq!(cancelled.map(|line| line["event"].clone()).collect::<Vec<_>>(), ["refused", "end"]);
}

#[test]
fn a_rate_that_is_raised_applies_at_once() {
    let project = two_tenants();
    configure(&project, &Settings { dev: "rate = '1/h'", ..<_>::default() });
    let gateway = project.serve_http(&[]);
    let client = gateway.connect(Era::Modern, &token(&project, "acme", &[]));
    let call = || client.call_with("Echo", json!({"text": "hi"}));
    call().text();
    assert_mentions(&call().failure(), &["role's `rate`"]);
    configure(&project, &Settings { dev: "rate = '100/s'", ..<_>::default() });
    eventually("the new rate applies", || call().result()["isError"] == false);
}

#[test]
fn large_messages_share_a_budget_of_their_tenants_until_their_calls_end() {
    let project = two_tenants();
    project.agent("agents", holder());
    let gateway = project.serve_http(&[]);
    let padding = ",".repeat(1_200_000);
    for (era, label) in [(Era::Modern, "modern"), (Era::Legacy, "legacy")] {
        let [acme, globex] = clients(&project, &gateway, era);
        let large = |client: &HttpClient| {
            client.calling("Echo", json!({"text": "hi", "padding": padding})).send()
        };
        let held = acme.calling("Hold", json!({"label": label, "padding": padding})).begin();
        await_held(&project, "acme", label);
        assert_mentions(&large(&acme).expect(429), &["512", "fewer at once"]);
        large(&globex).expect(200);
        assert_eq!(acme.call_with("Echo", json!({"text": "small"})).text(), "small");
        release(&project, "acme", label);
        assert_eq!(held.response().reply().text(), label);
        eventually("the share is given back", || large(&acme).status == 200);
    }
}

#[test]
fn a_tenant_leaves_slots_for_others_unless_it_has_a_concurrency_of_its_own() {
    for (acme, taken) in [("", 3), ("concurrency = 4", 4)] {
        let project = two_tenants();
        project.agent("agents", holder());
        let top = &format!("concurrency = 4\n{METRICS}");
        configure(&project, &Settings { top, acme, ..<_>::default() });
        let mut gateway = project.serve_http(&[]);
        let [greedy, other] = clients(&project, &gateway, Era::Modern);
        let _held = ["a", "b", "c", "d", "e"].map(|label| hold(&greedy, label));
        await_load(&mut gateway, taken, 5 - taken);
        let _other = hold(&other, "x");
        await_load(&mut gateway, 4, 2);
    }
}
