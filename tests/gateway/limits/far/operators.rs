//! How many calls, sessions and shut-outs an operator can face, under a memory cap.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::limits::mock;
use crate::limits::operators::Site;
use crate::support::http::HttpClient;
use crate::support::memory_cap::*;
use crate::support::{Agent, Era, Project, assert_mentions, assert_omits, eventually};

#[test]
#[ignore = "slow"]
fn a_subject_may_have_256_calls_wait_for_an_approver_and_a_tenant_1024() {
    let notices = Arc::new(AtomicUsize::new(0));
    let counted = notices.clone();
    let hook = mock::start(move |exchange| {
        counted.fetch_add(1, SeqCst);
        exchange.answer("200 OK", "");
    });
    let project = Project::new().with_env("HOOK", &format!("http://{hook}/"));
    let mut site = Site::start(project, "[approvals]\nwebhook = { from = 'HOOK' }");
    let assert_refused = |caller: &HttpClient, calls: usize| {
        for _ in 0..calls {
            assert_mentions(&caller.call("Deploy").failure(), &["was not run", "too many"]);
        }
    };
    for subjects in 1..=4 {
        // An older client's call outlasts its connection.
        let caller = site.caller(Era::Legacy, &subjects.to_string());
        (0..256).for_each(|_| drop(caller.calling("Deploy", json!({})).send().first_event_id()));
        site.await_approvals(256 * subjects);
        assert_refused(&caller, 64);
    }
    let late = site.caller(Era::Modern, "late");
    assert_refused(&late, 1024);

    let first = site.await_approvals(1024);
    site.api("POST", &first).body(json!({"approve": true}).to_string()).send().expect(200);
    let _waiting = late.calling("Deploy", json!({})).begin();
    site.await_approvals(1024);

    site.gateway.process.await_log(&["has sent 60 in the last minute"]);
    eventually("the webhook has its share", || notices.load(SeqCst) >= 60);
    assert!(notices.load(SeqCst) < 1024);
}

#[test]
#[ignore = "slow"]
fn a_waiting_call_may_have_1_mib_of_arguments_and_a_tenants_8_mib() {
    let site = Site::start(Project::new(), "");
    let caller = site.caller(Era::Modern, "bot");
    let call = |size: usize| caller.calling("Deploy", json!({"a": padded("", size - 8)}));
    let refusal = |size| call(size).send().reply().failure();
    for size in [(1 << 20) + 1, 4_000_000] {
        assert_mentions(&refusal(size), &["over 1 MiB"]);
    }
    let _waiting = Vec::from_iter((0..8).map(|_| call(1 << 20).begin()));
    site.await_approvals(8);
    for size in [8].into_iter().chain([1 << 20; 32]) {
        assert_mentions(&refusal(size), &["too many"]);
    }
    assert_eq!(caller.names(), ["Deploy"]);
}

#[test]
#[ignore = "slow"]
fn a_thousand_sessions_are_listed() {
    let mut site = Site::start(Project::new(), "");
    // So many sessions do not fit under the cap.
    site.gateway = site.project.serve_http(&[]);
    for subjects in 1..=6 {
        let token = site.project.issue(&["--role", "dev", "--subject", &subjects.to_string()]);
        let greeting = site.gateway.client(Era::Legacy, &token).greeting();
        (0..250).for_each(|_| drop(greeting.clone().send().expect(200)));
        assert_eq!(site.list("sessions").len(), 1000.min(250 * subjects));
    }
}

#[test]
#[ignore = "slow"]
fn a_tenant_may_shut_out_10_000_times_through_the_api() {
    let site = Site::start(Project::new(), "");
    let record = |number: usize| {
        let of = json!({"subject": number.to_string(), "tenant": "default"});
        let act = json!({"version": 1, "of": of, "number": 0, "time": "", "by": "root"});
        site.project.write_bytes(&format!("../data/revoked/{number:064}.json"), act.to_string());
    };
    let shut_out = |subject: &str| {
        site.api("POST", "revocations").body(json!({"subject": subject}).to_string()).send()
    };
    (0..9_999).for_each(record);
    let last = shut_out("last").json();
    for more in [0..0, 10_000..30_000] {
        more.for_each(record);
        assert_mentions(&shut_out("over").expect(403), &["10000 times", "rappmcp token revoke"]);
    }
    let revoke = ["token", "revoke", "--subject", "over", "--config", "rappmcp.toml"];
    site.project.run(&revoke).success();
    site.api("DELETE", &format!("revocations/{}", last["id"].as_str().unwrap())).send().expect(200);
}

#[test]
#[ignore = "slow"]
fn an_operator_waits_only_so_long_for_a_gateway_that_is_silent() {
    let project = Project::new();
    project.agent("agents", Agent::sleeper("Sleep"));
    project.dev_role("");
    let mut client = serve(&project, &DEV);
    client.begin_call("Sleep", json!({"seconds": 600}));
    let status = || project.run(&["status"]).printed();
    eventually("it is listed", || status().contains("Sleep"));
    assert_omits(&status(), &["did not answer"]);
    // It will seem present for an hour.
    let presence = "../home/.rappmcp/mailboxes/00000000-0000-4000-8000-000000000000/present";
    project.write(presence, "");
    let later = SystemTime::now() + Duration::from_secs(3600);
    File::open(project.path(presence)).unwrap().set_modified(later).unwrap();
    assert_mentions(&status(), &["Sleep", "1 of the gateways did not answer in time"]);
}
