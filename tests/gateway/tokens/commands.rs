//! The gateway's own tokens, from `token keygen` to `token revoke`.

use serde_json::{Value, json};

use crate::support::http::{AUTH, Gateway};
use crate::support::issuer::claims_of;
use crate::support::token_command::with_input;
use crate::support::{Agent, Client, Era, Project, Run, assert_mentions, assert_omits, eventually};

fn status(gateway: &Gateway, token: &str) -> u16 {
    gateway.client(Era::Modern, token).greeting().send().status
}

#[test]
fn a_key_is_made_once_and_its_tokens_can_be_inspected() {
    let project = Project::new();
    let issue = |role| project.run(&["token", "issue", "--config", "rappmcp.toml", "--role", role]);
    project.dev_role("");
    assert_mentions(issue("dev").usage_error(), &["token keygen", "key_file"]);

    project.keygen();
    let key = project.read("../config/key.pem");
    let again = project.run(&["token", "keygen", "--out", "../config/key.pem"]);
    assert_mentions(again.usage_error(), &["never overwritten"]);
    assert_eq!(project.read("../config/key.pem"), key);
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        assert_eq!(project.path("../config/key.pem").metadata().unwrap().mode() & 0o777, 0o600);
    }

    project.dev_role(AUTH);
    assert_mentions(issue("deb").usage_error(), &["deb", "dev"]);
    let lifetime = |token| {
        let claims = claims_of(token);
        claims["exp"].as_u64().unwrap() - claims["iat"].as_u64().unwrap()
    };
    let usual = project.issue(&["--role", "dev"]);
    let args =
        ["--role", "dev", "--subject", "ci", "--ttl", "5m", "--tools", "A*,B", "--task-id", "7"];
    let token = project.issue(&args);
    assert_eq!([lifetime(&usual), lifetime(&token)], [3600, 300]);

    let inspected = with_input(&project, &["inspect", "--json"], &format!("\u{feff}{token}\r\n"));
    let report: Value = serde_json::from_str(inspected.success()).unwrap();
    let facts =
        ["accepted", "issuer", "subject", "roles", "tools", "task_id"].map(|it| &report[it]);
    assert_eq!(json!(facts), json!([true, "rappmcp", "ci", ["dev"], ["A*", "B"], "7"]));
    assert_omits(&inspected.printed(), &[&token]);
    assert_mentions(&with_input(&project, &["inspect"], "junk").refusal(), &["not a signed JWT"]);
    assert_mentions(&with_input(&project, &["revoke"], "junk").refusal(), &["nothing was revoked"]);
}

#[test]
#[cfg_attr(windows, ignore = "sends a signal")]
fn keys_rotate_while_serving_and_a_revocation_outlives_a_restart() {
    let project = Project::new();
    project.keygen();
    project.run(&["token", "keygen", "--out", "../config/new.pem"]).success();
    let use_keys =
        |keys| project.dev_role(&format!("delegates = ['dev']\n[auth]\nkey_file = [{keys}]"));
    let issue = || project.issue(&["--role", "dev"]);
    use_keys("'../config/key.pem'");
    let (gateway, old) = (project.serve_http(&[]), issue());

    use_keys("'../config/new.pem', '../config/key.pem'");
    let (parent, kept) = (issue(), issue());
    eventually("the new key is accepted", || status(&gateway, &parent) == 200);
    assert_eq!(status(&gateway, &old), 200);
    use_keys("'../config/new.pem'");
    eventually("the old key is refused", || status(&gateway, &old) == 401);

    let child_of = |token: &str| {
        let answer = gateway.exchange(token, &[("role", "dev")]).json();
        answer["access_token"].as_str().unwrap().to_owned()
    };
    let (grandchild, sibling) = (child_of(&child_of(&parent)), child_of(&kept));
    let statuses = |gateway| [&parent, &grandchild, &kept].map(|token| status(gateway, token));
    assert_eq!(statuses(&gateway), [200, 200, 200]);
    with_input(&project, &["revoke"], &parent).success();
    with_input(&project, &["revoke"], &sibling).success();
    assert_eq!(statuses(&gateway), [401, 401, 200]);
    gateway.exchange(&parent, &[("role", "dev")]).expect(401);
    assert_mentions(&with_input(&project, &["inspect"], &grandchild).refusal(), &["revoked"]);

    gateway.signal("KILL");
    assert_eq!(statuses(&project.serve_http(&[])), [401, 401, 200]);
}

#[test]
fn on_stdio_the_token_decides_and_is_checked_on_every_request() {
    let project = Project::new();
    project.keygen();
    project.agent("agents", Agent::environment());
    project.agent("agents", Agent::named("Other"));
    project.dev_role(&format!("[roles.admin]\nfolders = ['agents']\n{AUTH}"));
    let issue = || project.issue(&["--role", "dev", "--tools", "Env", "--task-id", "7"]);
    let token = issue();
    let with_variable = |args: &[&str], token: &str| {
        let mut command = project.rappmcp(args);
        command.args(["--config", "rappmcp.toml"]).env("RAPPMCP_TOKEN", token);
        command
    };

    let mut client = Client::connect(&mut with_variable(&["serve"], &token), Era::Modern);
    assert_eq!(client.names(), ["Env"]);
    client.call("Other").assert_unknown_tool("Other");
    let seen = client.call("Env").structured();
    assert_eq!([&seen["SA_ROLE"], &seen["SA_TASK_ID"]], ["dev", "7"]);
    assert_omits(&seen.to_string(), &[&token]);
    for (role, token, why) in
        [("admin", &*token, "does not grant"), ("dev", "junk", "not accepted")]
    {
        let run = Run::of(&mut with_variable(&["serve", "--role", role], token));
        assert_mentions(run.usage_error(), &[why]);
    }

    project.replace("../config/token", &token);
    let serve = ["serve", "--config", "rappmcp.toml", "--token-file", "../config/token"];
    let mut client = project.connect(&serve);
    assert_eq!(client.names(), ["Env"]);
    with_input(&project, &["revoke"], &token).success();
    assert_mentions(&client.call("Env").0.to_string(), &["revoked"]);
    project.replace("../config/token", &issue());
    assert_eq!(client.call("Env").structured()["SA_ROLE"], "dev");
}
