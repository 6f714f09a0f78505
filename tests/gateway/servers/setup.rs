//! Servers in the config and on the command line.

use serde_json::{Value, json};

use crate::support::upstream::*;
use crate::support::{Era, Project, Run, assert_mentions, assert_omits};

fn run(project: &Project, args: &[&str]) -> Run {
    Run::of(project.rappmcp(args).args(["--config", "rappmcp.toml"]))
}

#[test]
fn tools_call_and_explain_reach_a_server() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy);
    up.offer(&["act", "secret"]);
    let settings = "deny = ['secret']\ntimeouts = { act = 7 }";
    let table = up.table("env = { KEY = 'hush-hush' }");
    project.config(&format!("default_role = 'dev'\n{table}{}", role("dev", &["up"], settings)));

    let listed = run(&project, &["tools"]);
    assert_mentions(listed.success(), &["act", "7 s", "About act"]);
    assert_omits(&listed.printed(), &["secret"]);
    let allowed = run(&project, &["explain", "act", "{}"]);
    assert_mentions(allowed.success(), &["act as dev: allowed", "`up`", "7 s"]);
    assert_omits(&allowed.printed(), &["hush-hush"]);
    assert_mentions(&run(&project, &["explain", "secret"]).refusal(), &["denied", "`deny`"]);
    run(&project, &["call", "secret"]).refusal();
    assert_eq!(up.calls().len(), 0);

    assert_eq!(run(&project, &["call", "act"]).success().trim(), "up act");
    let failing = giving(json!({"content": [{"type": "text", "text": "no"}], "isError": true}));
    let failed = run(&project, &["call", "act", &failing.to_string(), "--json"]);
    assert_eq!(failed.code, Some(1));
    assert_eq!(serde_json::from_str::<Value>(&failed.stdout).unwrap()["content"][0]["text"], "no");
    #[cfg(target_os = "linux")]
    {
        use crate::support::{eventually, processes::is_running};
        let child = run(&project, &["call", "act", r#"{"child": true}"#]);
        let mut pids: Vec<u32> = vec![child.success().trim().parse().unwrap()];
        pids.extend(up.events("start").iter().map(|start| start["pid"].as_u64().unwrap() as u32));
        eventually("no command leaves a process", || !pids.iter().any(|&pid| is_running(pid)));
    }
}

#[test]
fn access_counts_a_new_or_changed_server_as_a_gain() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Modern);
    let table = up.table("env = { KEY = 'hush-hush' }");
    let configure = |table: &str, of_ops: &[&str]| {
        let roles = role("dev", &["up"], "") + &role("ops", of_ops, "");
        project.config(&format!("{table}{roles}"));
    };
    let diff = || run(&project, &["access", "--diff", "access.json"]);
    configure(&table, &[]);
    project.write_bytes("access.json", run(&project, &["access", "--json"]).success());
    assert_omits(&project.read("access.json"), &["hush-hush"]);
    diff().success();

    configure(&table, &["up"]);
    let gained = diff().refusal();
    assert_mentions(&gained, &["+ ops gained the tool act", "+ ops gained the server"]);
    assert_omits(&gained, &["dev gained"]);
    for changed in
        [table.replace("\"stdio\"", "\"stdio\", \"--more\""), format!("{table}pass_env = ['A*']\n")]
    {
        configure(&changed, &[]);
        assert_mentions(&diff().refusal(), &["+ dev gained"]);
    }
    // Where the server does not start, it may still offer tools elsewhere.
    up.script(json!({"start": "exit"}));
    configure(&table, &["up"]);
    assert_mentions(&diff().refusal(), &["+ ops gained"]);
}

#[test]
fn check_reports_servers_that_are_down_and_judges_the_tools_of_the_others() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy);
    let dead = StandIn::command(&project, "dead", Era::Legacy);
    dead.script(json!({"start": "exit"}));
    let sound = up.table("") + &role("dev", &["up"], "expect = { allow = ['act'] }");
    project.config(&sound);
    assert_mentions(run(&project, &["check"]).success(), &["0 errors"]);

    let missing = "[servers.missing]\ncommand = ['no-such-server']\n";
    let ops = role("ops", &["dead", "missing"], "");
    let qa = role("qa", &["up"], "deny = ['atc']\nexpect = { deny = ['act'] }");
    project.config(&format!("{missing}{}{sound}{ops}{qa}", dead.table("")));
    let found = ["no-such-server", "`dead`", "`atc`", "error[expect]", "3 errors"];
    assert_mentions(&run(&project, &["check"]).refusal(), &found);
    let listed = project.tools_of("ops");
    assert_eq!(listed.names().len(), 0);
    assert_mentions(&listed.stderr, &["`missing`", "no-such-server", "`dead`"]);
    assert_eq!(up.calls().len(), 0);
}

#[test]
fn a_mistake_is_reported_with_its_line() {
    let project = Project::new();
    // No role lists the server, and each config is refused before anything starts.
    let url = "url = 'https://tracker.invalid/mcp'";
    let command = "command = ['server']";
    for (table, line, facts) in [
        ("prefix = 'a_'".to_owned(), 2, &["`command`", "`url`"][..]),
        (format!("{command}\n{url}"), 2, &["`command`", "`url`"]),
        ("comand = ['server']".into(), 3, &["did you mean `command`?"]),
        ("command = 'server --flag'".into(), 3, &["`command`", "list"]),
        ("command = []".into(), 3, &["`command`"]),
        ("url = 'tracker.invalid/mcp'".into(), 3, &["`url`", "http"]),
        ("url = 'ftp://tracker.invalid/mcp'".into(), 3, &["`url`", "http"]),
        (format!("{command}\nbearer_env = 'TOKEN'"), 3, &["`bearer_env`", "`url`"]),
        (format!("{url}\nenv = {{ A = 'b' }}"), 3, &["`env`", "`command`"]),
        (format!("{url}\npass_env = ['A']"), 3, &["`pass_env`", "`command`"]),
        (format!("{url}\nidle_timeout = 5"), 3, &["`idle_timeout`", "`command`"]),
        (format!("{url}\nbearer_env = 'RAPPMCP_TOKEN'"), 3, &["the caller's own token"]),
        ("url = 'https://me:pw@tracker.invalid'".into(), 3, &["password", "`bearer_env`"]),
        (format!("{command}\nstart_timeout = 0"), 4, &["`start_timeout`"]),
        (format!("{command}\nprefix = 'a b'"), 4, &["`prefix`"]),
        (
            format!("{command}\n[roles.ops]\nservers = ['upp']"),
            5,
            &["[servers.upp]", "did you mean `up`?"],
        ),
    ] {
        project.config(&format!("[roles.dev]\n[servers.up]\n{table}"));
        let refused = project.tools_of("dev");
        assert_mentions(refused.usage_error(), &[&format!("rappmcp.toml:{line}: ")]);
        assert_mentions(refused.usage_error(), facts);
    }
    project.config(&format!("[roles.dev]\n[servers.up]\n{command}\nprefix = 'a_'"));
    project.tools_of("dev").success();
}

#[test]
fn explain_gives_the_limits_that_apply_to_a_server() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy);
    let explain = |up: &StandIn, settings| {
        project.config(&(up.table(settings) + &role("dev", &["up"], "network = false")));
        let run = project.run(&["explain", "act", "--config", "rappmcp.toml", "--role", "dev"]);
        run.success().to_owned()
    };
    let of_command = explain(&up, "env = { KEY = 'hush' }");
    assert_mentions(&of_command, &["KEY"]);
    assert_omits(&of_command, &["end with it"]);
    assert_omits(&explain(&up.on_http(), ""), &["read-only", "end with it"]);
}

#[test]
fn a_lock_starts_no_changed_command_and_outlasts_a_server_that_is_down() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy);
    let config = format!("locked = true\n{}{}", up.table(""), role("dev", &["up"], ""));
    project.config(&config);
    project.run(&["lock", "--config", "rappmcp.toml"]).success();
    project.config(&config.replace("\"stdio\"", "\"stdio\", \"--more\""));
    assert_eq!(project.tools_of("dev").names().len(), 0);
    assert_eq!(up.events("start").len(), 1);

    project.config(&config);
    up.script(json!({"start": "exit"}));
    project.run(&["lock", "--config", "rappmcp.toml"]).success();
    up.script(json!({}));
    assert_eq!(project.tools_of("dev").names(), ["act"]);
}
