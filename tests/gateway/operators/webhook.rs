//! Approvers are told of a call, and no call depends on that.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use super::Site;
use crate::support::{Agent, PATIENCE, Project, assert_mentions, assert_omits};

const FROM_VARIABLE: &str = "approvals.webhook = { from = 'HOOK' }";

fn hook() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/hook/secret-path", listener.local_addr().unwrap());
    listener.set_nonblocking(true).unwrap();
    (listener, url)
}

fn receive(hook: &TcpListener, status: u16) -> Value {
    let mut accepted = None;
    crate::support::eventually("the webhook is told", || {
        accepted = hook.accept().ok();
        accepted.is_some()
    });
    let (stream, _) = accepted.unwrap();
    stream.set_nonblocking(false).and_then(|()| stream.set_read_timeout(Some(PATIENCE))).unwrap();
    let mut request = BufReader::new(&stream);
    let head = Vec::from_iter(
        request.by_ref().lines().map(Result::unwrap).take_while(|it| !it.is_empty()),
    );
    let length = head.iter().find_map(|it| it.strip_prefix("content-length: ")).unwrap();
    let notice = serde_json::from_reader(request.take(length.parse().unwrap())).unwrap();
    write!(&stream, "HTTP/1.1 {status} X\r\nContent-Length: 0\r\n\r\n").unwrap();
    notice
}

#[test]
fn the_notice_has_a_link_and_a_callers_text_is_no_markup() {
    let (hook, url) = hook();
    let site = Site::of(super::project(FROM_VARIABLE).with_env("HOOK", &url));
    let subject = "<!channel> `<https://x.example|ok>` @all \u{202e}";
    let _waiting =
        site.begin(&site.token(&format!("acme/dev/{subject}")), "Deploy", json!({"to": "private"}));
    let (refused, notice) = (receive(&hook, 503), receive(&hook, 200));
    let id = site.only(&site.token("acme/oncall/pager"), "approvals");
    let link = format!("http://127.0.0.1:{}/admin/#approvals/{id}", site.gateway.port);
    let text = format!(
        "`&lt;!channel&gt; '&lt;https://x.example|ok&gt;' @all  ` asks to run `Deploy` as `acme/dev`. Approve or deny it: {link}"
    );
    assert_eq!([&notice["text"], &notice["link"], &notice["subject"]], [&text, &link, subject]);
    assert_eq!(refused, notice);
    assert_omits(&notice.to_string(), &["private"]);
}

#[test]
fn a_tenants_own_webhook_comes_before_the_gateways() {
    let ((shared, shared_url), (own, own_url)) = (hook(), hook());
    let project = super::project("").with_env("HOOK", &shared_url);
    project.write("../config/globex.env", &format!("HOOK={own_url}"));
    project.config(&(super::config(FROM_VARIABLE) + "env_file = '../config/globex.env'"));
    let site = Site::of(project);
    let _waiting =
        ["acme/dev/a", "globex/dev/b"].map(|who| site.begin(&site.token(who), "Deploy", json!({})));
    assert_eq!([&shared, &own].map(|hook| receive(hook, 200)["tenant"].take()), ["acme", "globex"]);
}

#[test]
fn a_webhook_that_hangs_costs_no_call_and_its_url_stays_secret() {
    let (_never_read, url) = hook();
    let mut site = Site::of(super::project(FROM_VARIABLE).with_env("HOOK", &url));
    let (waiting, oncall) = (
        site.begin(&site.token("acme/dev/bot"), "Deploy", json!({})),
        site.token("acme/oncall/pager"),
    );
    site.decide(&oncall, &site.only(&oncall, "approvals"), true).expect(200);
    assert_eq!(waiting.response().reply().text(), "Deploy");
    site.gateway.process.await_log(&["`webhook` was not told"]);
    assert_omits(site.gateway.process.log(), &["secret-path"]);
}

#[test]
fn its_variable_reaches_no_tool_and_a_mistake_does_not_quote_it() {
    let project =
        Project::new().with_env("HOOK", "http://127.0.0.1:1/x").with_env("HOOKED", "kept");
    let settings = "pass_env = ['HOOK*']\n[approvals]\nwebhook = { from = 'HOOK' }";
    let variables = project.serve_dev(settings, [Agent::environment()]).call("Env").structured();
    assert_eq!([&variables["HOOK"], &variables["HOOKED"]], [&Value::Null, &json!("kept")]);
    let project = project.with_env("HOOK", "hooks.example/secret-path");
    let refused = project.tools_of("dev");
    assert_mentions(refused.usage_error(), &["`webhook`", "https://"]);
    assert_omits(refused.usage_error(), &["secret-path"]);
}
