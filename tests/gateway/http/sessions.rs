//! The sessions of older clients have an owner and a bound, and a token's end is noticed.

use std::fs;

use serde_json::json;

use crate::support::holding::holding_project;
use crate::support::http::{AUTH, HttpClient, Response};
use crate::support::token_command::with_input;
use crate::support::{Agent, Era, Project, assert_mentions, eventually};

fn list(client: &HttpClient) -> Response {
    client.message("tools/list", json!({})).send()
}

#[test]
fn a_session_serves_only_its_subject_and_role_and_ends_with_the_gateway() {
    let project = holding_project("");
    let issue = |subject, role| project.issue(&["--subject", subject, "--role", role]);
    let gateway = project.serve_http(&[]);
    let owner = gateway.connect(Era::Legacy, &issue("a", "dev"));
    let mut call = owner.calling("Hold", json!({"name": "a"})).send();
    eventually("the call starts", || project.data("dev", "a.started").exists());

    let mut invented = owner.clone();
    invented.session = Some("invented".to_owned());
    let absent = list(&invented).expect(404);
    for token in [issue("b", "dev"), issue("a", "admin")] {
        let other = owner.with_token(&token);
        assert_eq!(list(&other).expect(404), absent);
        assert_eq!(other.bare("GET").header("Last-Event-ID", "0/0").send().expect(404), absent);
        assert_eq!(other.bare("DELETE").send().expect(404), absent);
    }
    owner.with_token("").bare("DELETE").send().expect(401);
    fs::write(project.data("dev", "go"), "").unwrap();
    assert_eq!(call.reply().text(), "released");
    assert_eq!(owner.with_token(&issue("a", "dev")).names(), ["Hold"]);

    let closing = gateway.connect(Era::Legacy, &owner.token);
    closing.bare("DELETE").send().expect(200);
    list(&closing).expect(404);

    drop(gateway);
    let gateway = project.serve_http(&[]);
    let mut returning = gateway.client(Era::Legacy, &owner.token);
    returning.session = owner.session;
    list(&returning).expect(404);
    assert_eq!(gateway.connect(Era::Legacy, &owner.token).names(), ["Hold"]);
}

#[test]
fn expiry_ends_streams_and_new_calls_but_not_a_running_one() {
    let project = holding_project("");
    let gateway = project.serve_http(&[]);
    let lasting = project.issue(&["--role", "dev"]);
    let clients = [Era::Legacy, Era::Modern].map(|era| gateway.connect(era, &lasting));
    assert_eq!(clients[0].names(), ["Hold"]);

    let brief = project.issue(&["--role", "dev", "--ttl", "4"]);
    let expiring = clients.each_ref().map(|client| client.with_token(&brief));
    let calls = expiring.each_ref().map(|it| it.calling("Hold", json!({"name": "a"})).begin());
    for (mut stream, client) in expiring.each_ref().map(|client| (client.listen(), client)) {
        // Reading to its end waits out the token.
        stream.expect(200);
        let mut refused = list(client);
        assert_mentions(&refused.expect(401), &["expired"]);
        assert_mentions(refused.header("www-authenticate").unwrap(), &["invalid_token"]);
    }
    eventually("the call starts", || project.data("dev", "a.started").exists());
    fs::write(project.data("dev", "go"), "").unwrap();
    for (call, client) in calls.into_iter().zip(clients) {
        assert_eq!(call.response().reply().text(), "released");
        assert_eq!(client.names(), ["Hold"]);
    }
}

#[test]
fn without_sessions_any_replica_answers_an_older_client() {
    let project = holding_project("[http]\nsessions = false");
    project.agent("agents", Agent::named("Hello"));
    let (one, another) = (project.serve_http(&[]), project.serve_http(&[]));
    let token = project.issue(&["--role", "dev"]);
    let client = one.connect(Era::Legacy, &token);
    assert_eq!(client.session, None);
    assert_eq!(client.listen().status, 405);
    assert_eq!(client.call("Hello").text(), "Hello");
    assert_eq!(another.client(Era::Legacy, &token).call("Hello").text(), "Hello");
}

#[test]
fn a_subjects_sessions_in_one_tenant_leave_room_in_another() {
    let project = Project::new();
    project.keygen();
    let tenants = "tenants.a.roles = ['dev']\ntenants.b.roles = ['dev']";
    project.config(&format!("sandbox = 'best-effort'\nroles.dev = {{}}\n{tenants}\n{AUTH}"));
    let gateway = project.serve_http(&[]);
    let [a, b] = ["a", "b"].map(|tenant| project.issue(&["--role", "dev", "--tenant", tenant]));
    let initialize = |token| gateway.client(Era::Legacy, token).greeting().send().status;
    (0..256).for_each(|_| assert_eq!(initialize(&a), 200));
    assert_eq!([initialize(&a), initialize(&b)], [429, 200]);
}

#[test]
fn a_call_that_waited_does_not_run_once_its_token_is_revoked() {
    let project = holding_project("");
    project.dev_role(&format!("concurrency = 1\n{AUTH}"));
    let gateway = project.serve_http(&[]);
    let [kept, revoked] =
        [(); 2].map(|()| gateway.connect(Era::Legacy, &project.issue(&["--role", "dev"])));
    let _running = kept.calling("Hold", json!({"name": "first"})).send();
    eventually("the call starts", || project.data("dev", "first.started").exists());
    let [mut refused, mut served] =
        [(&revoked, "revoked"), (&kept, "kept")].map(|(client, name)| {
            let call =
                json!({"name": "Hold", "arguments": {"name": name}, "_meta": {"progressToken": 1}});
            let mut response = client.message("tools/call", call).send();
            assert_mentions(&response.event().unwrap().to_string(), &["waiting for a free slot"]);
            response
        });
    with_input(&project, &["revoke"], &revoked.token).success();
    fs::write(project.data("dev", "go"), "").unwrap();
    assert_mentions(&refused.reply().failure(), &["revoked"]);
    assert_eq!(served.reply().text(), "released");
    assert!(!project.data("dev", "revoked.started").exists());
}

#[test]
fn a_stream_that_went_out_whole_is_resumed_after_any_event_in_its_own_session_alone() {
    let project = Project::new();
    project.keygen();
    let perform = "rappmcp.progress(1, 2, 'half')\ntime.sleep(0.2)\nreturn args['word']";
    project.agent("agents", Agent::new("Say", perform).on_import("import rappmcp"));
    project.dev_role(AUTH);
    let gateway = project.serve_http(&[]);
    let said = ["ann", "bob"].map(|word| {
        let token = project.issue(&["--subject", word, "--role", "dev"]);
        let client = gateway.connect(Era::Legacy, &token);
        let call =
            json!({"name": "Say", "arguments": {"word": word}, "_meta": {"progressToken": 1}});
        let stream = client.message("tools/call", call).send().text();
        let ids = stream.lines().filter_map(|line| Some(line.strip_prefix("id:")?.trim().into()));
        (word, client, ids.collect::<Vec<String>>())
    });

    for (word, client, ids) in &said {
        let resume = |id: &str| client.bare("GET").header("Last-Event-ID", id).send();
        let [first, .., last_notice, answer] = &ids[..] else { panic!("{ids:?}") };
        let mut whole = resume(first);
        assert_eq!(whole.event().unwrap()["method"], "notifications/progress");
        assert_eq!(whole.reply().text(), *word);
        assert_eq!(resume(last_notice).event().unwrap()["result"]["content"][0]["text"], *word);
        assert_eq!(resume(answer).event(), None);
    }
}
