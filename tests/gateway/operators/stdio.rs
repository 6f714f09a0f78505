//! The person at the machine sees, approves and stops the calls of its gateways on stdio.

use std::process::Stdio;

use serde_json::{Value, json};

use super::Site;
use crate::support::http::Request;
use crate::support::{Agent, Client, Project, assert_mentions, eventually, in_both_eras};

const GUARDED: &str = "approve = ['Deploy']\napprovers = ['oncall']\n[roles.oncall]";

fn serve(project: &Project) -> Client {
    project.serve_dev(GUARDED, [Agent::marking("Deploy"), Agent::sleeper("Sleep")])
}

fn waiting(project: &Project, count: usize) -> Vec<Value> {
    let mut listed = Vec::new();
    eventually("they wait", || {
        listed = serde_json::from_str(project.run(&["approvals", "--json"]).success()).unwrap();
        listed.len() == count
    });
    listed
}

#[test]
fn an_orchestrators_children_are_each_decided_from_the_terminal() {
    in_both_eras(|project| {
        let mut second = project.rappmcp(&["serve", "--config", "rappmcp.toml", "--role", "dev"]);
        second.env("RAPPMCP_DATA_DIR", project.path("../cache/own-data"));
        let mut children = [serve(&project), Client::connect(&mut second, project.era)];
        let calls = [0, 1].map(|at| children[at].begin_call("Deploy", json!({ "child": at })));
        for approval in waiting(&project, 2) {
            let verb = if approval["arguments"]["child"] == 0 { "deny" } else { "grant" };
            project.run(&["approvals", verb, approval["id"].as_str().unwrap()]).success();
        }
        assert_mentions(&children[0].reply(calls[0]).failure(), &["denied"]);
        assert_eq!(children[1].reply(calls[1]).text(), "Deploy");
        for command in ["approvals", "status"] {
            assert_mentions(&project.run(&[command]).printed(), &["No call waits", "pass --url"]);
            assert_mentions(project.run(&[command, "--token-file", "t"]).usage_error(), &["--url"]);
        }
        let mailboxes = project.path("../home/.rappmcp/mailboxes");
        eventually("no mailbox is left", || mailboxes.read_dir().unwrap().count() == 0);
    });
}

#[test]
fn a_long_call_is_listed_and_cancelled_and_a_killed_gateway_drops_out() {
    let project = Project::new();
    let mut client = serve(&project);
    let call = client.begin_call("Sleep", json!({"seconds": 600}));
    let mut status = Value::Null;
    eventually("it runs", || {
        status = serde_json::from_str(project.run(&["status", "--json"]).success()).unwrap();
        status["calls"][0]["state"] == "running"
    });
    project.run(&["cancel", status["calls"][0]["id"].as_str().unwrap()]).success();
    assert_mentions(&client.reply(call).failure(), &["operator"]);
    client.begin_call("Deploy", json!({}));
    waiting(&project, 1);
    client.kill();
    waiting(&project, 0);
}

#[test]
fn the_call_command_waits_for_another_terminal() {
    let project = Project::new();
    drop(serve(&project));
    let mut call =
        project.rappmcp(&["call", "Deploy", "--config", "rappmcp.toml", "--role", "dev"]);
    let call = call.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let id = waiting(&project, 1)[0]["id"].as_str().unwrap().to_owned();
    project.run(&["approvals", "grant", &id]).success();
    let done = call.wait_with_output().unwrap();
    assert_eq!(String::from_utf8_lossy(&done.stdout).trim(), "Deploy");
    assert_mentions(&String::from_utf8_lossy(&done.stderr), &["waits for approval", &id]);
}

#[test]
fn a_hosted_gateways_approvers_decide_for_stdio_gateways_of_the_same_config_only() {
    let site = Site::start("");
    site.project.write("other.toml", &super::config(""));
    let child = |config| {
        site.project.connect(&["serve", "--config", config, "--tenant", "acme", "--role", "dev"])
    };
    let (mut ours, mut other) = (child("rappmcp.toml"), child("other.toml"));
    let call = ours.begin_call("Deploy", json!({}));
    other.begin_call("Deploy", json!({"of": "another config"}));
    let all = waiting(&site.project, 2);
    let foreign =
        all.iter().find(|it| it["arguments"] != json!({})).unwrap()["id"].as_str().unwrap();
    let oncall = site.token("acme/oncall/pager");
    let id = site.only(&oncall, "approvals");
    assert_eq!(site.decide(&oncall, foreign, true).status, 404);
    assert_eq!(site.decide(&site.token("globex/oncall/pager"), &id, true).status, 404);
    site.decide(&oncall, &id, true).expect(200);
    assert_eq!(ours.reply(call).text(), "Deploy");
}

#[cfg(target_os = "linux")]
#[test]
fn no_confined_role_can_decide() {
    let project = Project::new();
    let mut client = serve(&project);
    let call = client.begin_call("Deploy", json!({}));
    let id = waiting(&project, 1)[0]["id"].as_str().unwrap().to_owned();
    let (binary, home) = (env!("CARGO_BIN_EXE_rappmcp"), project.path("../home"));
    project.write(
        "shell.toml",
        &format!("[roles.shell]\nlevel = 'read-write'\nread = ['{binary}', '{}']", home.display()),
    );
    let in_role = |words: &[&str]| {
        project.run(&[&["run", "--config", "shell.toml", "--role", "shell", "--"], words].concat())
    };
    let real_home = format!("HOME={}", home.display());
    in_role(&[binary, "--version"]).success();
    assert_mentions(
        &in_role(&[binary, "approvals", "grant", &id]).refusal(),
        &["no call with that id"],
    );
    assert_mentions(
        &in_role(&["env", &real_home, binary, "approvals", "grant", &id]).printed(),
        &["Permission denied"],
    );
    assert!(!project.data("dev", "Deploy.ran").exists());
    project.run(&["approvals", "grant", &id]).success();
    assert_eq!(client.reply(call).text(), "Deploy");

    let mailboxes = format!("write = ['{}/.rappmcp/mailboxes']", home.display());
    let why = ["the folder through which approvals are given"];
    project.dev_role(&format!("{mailboxes}\n{GUARDED}"));
    assert_mentions(project.tools_of("dev").usage_error(), &why);
    // They serve the user's other configs too.
    project.dev_role(&mailboxes);
    assert_mentions(&project.tools_of("dev").printed(), &why);
    assert_mentions(&project.run(&["check", "--strict", "--config=rappmcp.toml"]).refusal(), &why);
}

#[test]
fn a_gateway_inside_a_role_asks_nobody() {
    let project = Project::new().with_env("RAPPMCP_SUBJECT", "local");
    assert_mentions(&serve(&project).call("Deploy").failure(), &["inside a role"]);
}

#[test]
fn the_console_opens_once_by_its_link_and_only_on_loopback() {
    let project = Project::new();
    let mut client = serve(&project);
    let call = client.begin_call("Deploy", json!({}));
    let id = waiting(&project, 1)[0]["id"].as_str().unwrap().to_owned();
    let printed = std::fs::File::create(project.path("../cache/link")).unwrap();
    let mut console = project.rappmcp(&["console", "--config", "rappmcp.toml"]);
    let mut console = console.stdin(Stdio::null()).stdout(printed).spawn().unwrap();
    let outcome = std::panic::catch_unwind(|| {
        eventually("it prints its link", || project.read("../cache/link").ends_with('\n'));
        let link: url::Url = project.read("../cache/link").trim().parse().unwrap();
        let post = |path: &str, body: Value| {
            Request::new(link.port().unwrap(), "POST", &format!("/admin/api/{path}"))
                .body(body.to_string())
        };
        let open = |secret: &str| post("sign-in/link", json!({ "link": secret }));
        let secret = link.fragment().unwrap().trim_start_matches("link/");
        let approve = |token: &str| {
            post(&format!("approvals/{id}"), json!({"approve": true}))
                .header("Authorization", &format!("Bearer {token}"))
        };
        assert_eq!(
            [open("guess"), approve(secret), approve("")].map(|it| it.send().status),
            [401; 3]
        );
        assert_eq!(open(secret).header("Host", "10.0.0.1").send().status, 403);
        let token = open(secret).send().json()["token"].as_str().unwrap().to_owned();
        assert_eq!(open(secret).send().status, 401);
        approve(&token).send().expect(200);
    });
    console.kill().and_then(|()| console.wait()).unwrap();
    outcome.unwrap();
    assert_eq!(client.reply(call).text(), "Deploy");
}
