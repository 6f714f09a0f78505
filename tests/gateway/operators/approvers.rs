//! A call waits until another person of its tenant decides.

use serde_json::{Value, json};

use super::{Site, config};
use crate::support::{Era, assert_mentions, eventually};

#[test]
fn a_headless_call_waits_with_progress_until_an_approver_of_its_tenant_grants_it() {
    let site = Site::start("");
    let (bot, oncall) = (site.token("acme/dev/bot"), site.token("acme/oncall/pager"));
    for era in [Era::Modern, Era::Legacy] {
        let arguments: Value =
            serde_json::from_str(r#"{"to": "prod", "n": 12345678901234567890123}"#).unwrap();
        let call = json!({"name": "Deploy", "arguments": arguments, "_meta": {"progressToken": 1}});
        let mut waiting = site.gateway.connect(era, &bot).message("tools/call", call).send();
        let progress = waiting.event().unwrap();
        let [approval] = &site.list(&oncall, "approvals")[..] else { panic!() };
        let id = approval["id"].as_str().unwrap();
        assert_mentions(progress["params"]["message"].as_str().unwrap(), &["approve", id]);
        assert_eq!((&approval["arguments"], &approval["subject"]), (&arguments, &json!("bot")));

        let stranger = site.token("globex/oncall/pager");
        assert_eq!(site.list(&stranger, "approvals"), [] as [Value; 0]);
        assert_eq!(site.decide(&stranger, id, true).status, 404);
        for who in ["acme/admin/root", "acme/viewer/eye", "acme/dev/peer"] {
            assert_eq!(site.decide(&site.token(who), id, true).status, 403, "{who}");
        }
        assert_eq!(site.has_deployed(), era == Era::Legacy);

        site.decide(&oncall, id, true).expect(200);
        assert_eq!(waiting.reply().text(), "Deploy");
        assert_eq!(site.decide(&oncall, id, true).status, 404);
        let ran = site.lines("call_id", id);
        assert_eq!(Vec::from_iter(ran.iter().map(|it| &it["approved_by"])), ["pager"; 2]);
        let act = site.lines("method", "admin/approve").pop().unwrap();
        assert_eq!(
            [&act["subject"], &act["role"], &act["target"]["call_id"]],
            ["pager", "oncall", id]
        );
    }
}

#[test]
fn a_denial_reaches_the_caller_with_its_reason_from_the_command_line() {
    let site = Site::start("");
    let oncall = site.token("acme/oncall/pager");
    let waiting =
        site.begin(&site.token("acme/dev/bot"), "Deploy", json!({"to": "a\u{1b}[2J\u{202e}\nb"}));
    let id = site.only(&oncall, "approvals");
    let listed = site.command(&oncall, &["approvals"]);
    assert_mentions(listed.success(), &[&id, "acme/dev", r#""to": "a\u001b[2J\u202e\nb""#]);
    site.command(&oncall, &["approvals", "deny", &id[..8], "--reason", "not on a Friday"])
        .success();
    assert_mentions(&waiting.response().reply().failure(), &["pager", "denied", "not on a Friday"]);
    assert!(!site.has_deployed());
    assert_eq!(site.lines("call_id", &id)[0]["outcome"], "not_approved");
    assert_mentions(
        &site.command(&oncall, &["approvals", "grant", &id]).refusal(),
        &["no call with that id"],
    );
}

#[test]
fn nobody_approves_their_own_call_or_one_that_they_delegated() {
    let site = Site::start("");
    let lead = site.token("acme/dev/lead");
    let delegate = |role| {
        site.gateway.exchange(&lead, &[("role", role)]).json()["access_token"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let other = site.token("acme/oncall/pager");
    for caller in [lead.clone(), delegate("dev")] {
        let waiting = site.begin(&caller, "Deploy", json!({}));
        let id = site.only(&other, "approvals");
        for own in [site.token("acme/oncall/lead"), delegate("oncall")] {
            assert_mentions(&site.decide(&own, &id, true).expect(403), &["their own call"]);
        }
        let narrowed =
            site.project.issue(&["--tenant", "acme", "--role", "oncall", "--tools", "x"]);
        assert_eq!(site.decide(&narrowed, &id, true).status, 403);
        site.decide(&other, &id, true).expect(200);
        assert_eq!(waiting.response().reply().text(), "Deploy");
    }
    let refused =
        site.project.run(&["log", "--config=rappmcp.toml", "--refused", "--subject=lead"]);
    assert_mentions(refused.success(), &["admin/approve", "denied", "their own call"]);
}

#[test]
fn the_callers_own_client_is_not_asked_and_its_answer_counts_for_nothing() {
    let site = Site::start("");
    let client = site.gateway.client(Era::Modern, &site.token("acme/dev/bot")).taking_questions();
    let answer = json!({"approval": {"action": "accept", "content": {"approve": true}}});
    let call = json!({"name": "Deploy", "requestState": "x", "inputResponses": answer});
    let (waiting, oncall) =
        (client.message("tools/call", call).begin(), site.token("acme/oncall/pager"));
    site.only(&oncall, "approvals");
    drop(waiting);
    eventually("it goes with its caller", || site.list(&oncall, "approvals").is_empty());
    assert!(!site.has_deployed());
}

#[test]
fn neither_an_heir_nor_an_override_can_empty_approvers() {
    let site = Site::start("");
    let emptied = config("").replace("extends = 'admin'", "extends = 'dev'\napprovers = []");
    site.project.config(&format!("{emptied}override.dev = {{ approvers = [] }}"));
    for role in ["dev", "heir"] {
        let explain =
            ["explain", "Deploy", "--config", "rappmcp.toml", "--tenant", "globex", "--role", role];
        assert_mentions(site.project.run(&explain).success(), &["another person, in oncall"]);
    }
    assert_mentions(
        &site.project.run(&["check", "--config", "rappmcp.toml"]).printed(),
        &["changes nothing"],
    );
}

#[test]
fn an_approval_does_not_outlast_a_change_of_the_tool_or_a_revoked_token() {
    let site = Site::start("");
    let (bot, oncall) = (site.token("acme/dev/bot"), site.token("acme/oncall/pager"));
    let waiting = site.begin(&bot, "Deploy", json!({}));
    let id = site.only(&oncall, "approvals");
    site.project.agent("agents", crate::support::Agent::marking("Deploy").on_import("x = 1"));
    site.decide(&oncall, &id, true).expect(200);
    assert_mentions(&waiting.response().reply().failure(), &["changed"]);

    let waiting = site.begin(&bot, "Deploy", json!({}));
    site.only(&oncall, "approvals");
    crate::support::token_command::with_input(&site.project, &["revoke"], &bot).success();
    assert_mentions(&waiting.response().reply().failure(), &["revoked"]);
    assert!(!site.has_deployed());
}

#[test]
fn a_call_that_nobody_could_decide_on_ends_at_once() {
    let project = super::project("");
    project.config(&config("").replace(
        "[tenants.globex]\nroles = ['dev', 'oncall',",
        "[tenants.globex]\nroles = ['dev',",
    ));
    assert_mentions(
        &project.run(&["check", "--config", "rappmcp.toml"]).printed(),
        &["nobody can approve"],
    );
    let site = Site::of(project);
    let refusal = |who, arguments| {
        site.begin(&site.token(who), "Deploy", arguments).response().reply().failure()
    };
    assert_mentions(&refusal("globex/dev/bot", json!({})), &["no role of `approvers`"]);
    assert_mentions(
        &refusal("acme/dev/bot", json!({"text": "x".repeat(1 << 20)})),
        &["over 1 MiB"],
    );

    let (bot, oncall) = (site.token("acme/dev/bot"), site.token("acme/oncall/pager"));
    let large = json!({"text": "x".repeat((1 << 20) - 20)});
    let waiting = Vec::from_iter((0..8).map(|_| site.begin(&bot, "Deploy", large.clone())));
    eventually("eight wait", || site.list(&oncall, "approvals").len() == waiting.len());
    assert_mentions(&refusal("acme/dev/bot", large), &["too many"]);
}

#[cfg(unix)]
#[test]
fn an_approver_sees_no_secret_and_a_stopping_gateway_waits_for_none() {
    use crate::support::assert_omits;

    let project = super::project("");
    project.config(&config("").replace("deny = ['Wipe']", "redact = [{ pattern = 'sk-[0-9]+' }]"));
    let mut site = Site::of(project);
    let waiting = site.begin(
        &site.token("acme/dev/bot"),
        "Deploy",
        json!({"key": "sk-123456", "to": "prod"}),
    );
    let oncall = site.token("acme/oncall/pager");
    site.only(&oncall, "approvals");
    let listed = json!(site.list(&oncall, "approvals")).to_string();
    assert_mentions(&listed, &["prod"]);
    assert_omits(&listed, &["123456"]);
    site.gateway.signal("TERM");
    assert_mentions(&waiting.response().reply().failure(), &["stopping"]);
    assert_eq!(site.gateway.process.exit_code(), Some(0));
}
