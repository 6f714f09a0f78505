//! Calls, sessions and servers are seen, and calls stopped, only within the operator's tenant.

use serde_json::{Value, json};

use super::{Site, config};
use crate::support::tenants::{await_held, release};
use crate::support::{Era, assert_mentions, assert_omits, eventually};

#[test]
fn an_operator_sees_and_cancels_only_its_own_tenants_calls() {
    let site = Site::start("");
    let hold = |tenant: &str| {
        let call = site.begin(
            &site.token(&format!("{tenant}/dev/{tenant}-bot")),
            "Hold",
            json!({"label": "x"}),
        );
        (call, await_held(&site.project, tenant, "x"))
    };
    let ((ours, _pid), (theirs, _)) = (hold("acme"), hold("globex"));
    let (admin, viewer) = (site.token("acme/admin/root"), site.token("acme/viewer/eye"));
    let [call] = &site.list(&viewer, "calls")[..] else { panic!() };
    assert_eq!([&call["tool"], &call["subject"], &call["state"]], ["Hold", "acme-bot", "running"]);
    let (id, other) =
        (call["id"].as_str().unwrap(), site.only(&site.token("globex/viewer/eye"), "calls"));
    let status = site.command(&viewer, &["status"]);
    assert_mentions(status.success(), &[id, "running", "acme/dev", "acme-bot"]);
    assert_omits(status.success(), &["globex"]);

    let cancel =
        |token: &str, id: &str| site.api(token, "DELETE", &format!("calls/{id}"), Value::Null);
    assert_eq!(cancel(&viewer, id).status, 403);
    assert_eq!(cancel(&admin, &other).expect(404), cancel(&admin, "nonsense").expect(404));
    assert_eq!(site.api(&admin, "GET", "calls?tenant=globex", Value::Null).status, 403);
    assert_mentions(&site.command(&viewer, &["cancel", id]).refusal(), &["control"]);
    site.command(&admin, &["cancel", id]).success();
    assert_mentions(&ours.response().reply().failure(), &["an operator", "part of its work"]);
    #[cfg(target_os = "linux")]
    eventually("its process ends", || !std::path::Path::new(&format!("/proc/{_pid}")).exists());
    let end = site.lines("call_id", id).pop().unwrap();
    assert_eq!(
        [&end["outcome"], &end["reason"]],
        ["cancelled", r#"the operator "root" cancelled it"#]
    );
    let [refused, done] = &site.lines("method", "admin/cancel")[..] else { panic!() };
    assert_eq!(
        [&refused["event"], &refused["subject"], &refused["outcome"]],
        ["refused", "eye", "denied"]
    );
    assert_eq!(done["target"]["call_id"], id);

    let unstarted = site.begin(&site.token("acme/dev/bot"), "Deploy", json!({}));
    cancel(&admin, &site.only(&admin, "approvals")).expect(200);
    assert_mentions(&unstarted.response().reply().failure(), &["It was not run"]);
    release(&site.project, "globex", "x");
    assert_eq!(theirs.response().reply().text(), "x");
}

#[test]
fn each_route_needs_the_right_role_and_operate_is_not_inherited() {
    let site = Site::start("");
    let tokens =
        ["viewer", "oncall", "heir", "dev"].map(|role| site.token(&format!("acme/{role}/x")));
    for path in [
        "calls",
        "sessions",
        "servers",
        "revocations",
        "activity",
        "access",
        "approvals",
        "overview",
        "me",
    ] {
        let for_approver = if ["approvals", "overview", "me"].contains(&path) { 200 } else { 403 };
        let statuses =
            tokens.each_ref().map(|token| site.api(token, "GET", path, Value::Null).status);
        assert_eq!(statuses, [200, for_approver, 403, 403], "{path}");
        assert_eq!(site.gateway.get(&format!("/admin/api/{path}")).status, 401);
        assert_eq!(site.api("nonsense", "GET", path, Value::Null).status, 401);
    }
    let _held = site.begin(&tokens[3], "Hold", json!({"label": "x"}));
    await_held(&site.project, "acme", "x");
    let calls = |token| {
        site.api(token, "GET", "overview", Value::Null).json()["calls"].as_array().unwrap().len()
    };
    assert_eq!([calls(&tokens[0]), calls(&tokens[1])], [1, 0]);
}

#[test]
fn nothing_exists_until_a_role_operates_or_approves() {
    let project = super::project("");
    let kept = config("")
        .lines()
        .filter(|it| !it.starts_with("operate") && !it.starts_with("approvers"))
        .map(String::from)
        .collect::<Vec<_>>();
    project.config(&kept.join("\n"));
    let site = Site::of(project);
    let admin = site.token("acme/admin/root");
    assert_eq!(
        [site.gateway.get("/admin/").status, site.api(&admin, "GET", "calls", Value::Null).status],
        [404; 2]
    );
    assert_mentions(
        site.command(&admin, &["status"]).usage_error(),
        &["no admin API", "`operate`"],
    );
    site.project.config(&config(""));
    eventually("it is there after a reload", || site.gateway.get("/admin/").status == 200);
}

#[test]
fn a_session_is_listed_without_the_id_that_opens_it() {
    let site = Site::start("");
    let client = site.gateway.connect(Era::Legacy, &site.token("acme/dev/bot"));
    let viewer = site.token("acme/viewer/eye");
    let sessions = json!(site.list(&viewer, "sessions"));
    assert_eq!(sessions[0]["subject"], "bot");
    assert_omits(&sessions.to_string(), &[client.session.as_deref().unwrap()]);
    assert!(site.list(&site.token("globex/viewer/eye"), "sessions").is_empty());
    client.bare("DELETE").send().expect(200);
    assert!(site.list(&viewer, "sessions").is_empty());
}

#[test]
fn activity_and_access_hold_only_the_operators_tenant() {
    let site = Site::start("");
    for tenant in ["acme", "globex"] {
        let client =
            site.gateway.client(Era::Modern, &site.token(&format!("{tenant}/dev/{tenant}-bot")));
        client.call_with("Echo", json!({"text": "x"})).text();
        client.call("Wipe").assert_unknown_tool("Wipe");
    }
    let viewer = site.token("acme/viewer/eye");
    let get = |path| site.api(&viewer, "GET", path, Value::Null).json();
    let (activity, access) = (get("activity"), get("access"));
    assert_omits(&format!("{activity}{access}"), &["globex"]);
    let count = |name| {
        activity["steps"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it[1][name].as_u64().unwrap())
            .sum::<u64>()
    };
    assert_eq!([count("calls"), count("refused")], [2, 1]);
    assert_eq!(access["tenants"]["acme"]["dev"]["tools"]["Deploy"]["approval"], true);

    let line = config("").lines().position(|it| it.starts_with("deny")).unwrap();
    let refusals = get("activity?refused=true&subject=acme-*")["entries"].clone();
    assert_eq!(refusals.as_array().unwrap().len(), 1);
    assert_eq!(refusals[0]["setting"], json!({"key": "deny", "line": line + 1}));
    site.gateway.client(Era::Modern, &site.token("acme/dev/acme-late")).call("Wipe");
    assert_eq!(get("activity?refused=true&subject=acme-*")["entries"][0]["subject"], "acme-late");
    assert_mentions(
        &site.api(&viewer, "GET", "activity?since=soon", Value::Null).expect(400),
        &["duration"],
    );
}

#[cfg(unix)]
#[test]
fn servers_and_reloads_show_in_the_api_and_the_metrics() {
    use crate::support::tenants::{METRICS, scrape};

    use crate::support::python;
    use crate::support::upstream::{StandIn, serving};

    let project = super::project("");
    let up = StandIn::command(&project, "up", Era::Modern).table("");
    let down = format!("[servers.down]\ncommand = ['{}', '-c', 'exit(3)']\n", python());
    let text = config(METRICS).replace("deny = ['Wipe']", &serving(&["up", "down"])) + &up + &down;
    project.config(&text);
    let mut site = Site::of(project);
    let viewer = site.token("acme/viewer/eye");
    let states = |site: &Site| {
        Vec::from_iter(
            site.list(&viewer, "servers")
                .iter()
                .map(|it| format!("{} {}", it["id"], it["state"]).replace('"', "")),
        )
    };
    assert_eq!(states(&site), ["acme/dev/down idle", "acme/dev/up idle"]);
    site.gateway.client(Era::Modern, &site.token("acme/dev/bot")).names();
    eventually("both are tried", || states(&site) == ["acme/dev/down down", "acme/dev/up up"]);
    assert_mentions(site.command(&viewer, &["status"]).success(), &["down", "exit status: 3"]);
    let series =
        |server| format!(r#"rappmcp_server_up{{tenant="acme",role="dev",server="{server}"}}"#);
    assert_mentions(
        &scrape(&mut site.gateway),
        &[&(series("up") + " 1"), &(series("down") + " 0")],
    );

    for (text, outcome) in [("nonsense".to_owned(), "refused"), (text + "\n#", "applied")] {
        site.project.config(&text);
        let counted = format!("rappmcp_reloads_total{{outcome=\"{outcome}\"}} 1");
        eventually(&counted, || scrape(&mut site.gateway).contains(&counted));
    }
}
