//! What the operator is told: hints, warnings, and what this machine does not enforce.

use std::net::TcpListener;

use serde_json::json;

use crate::support::kernel::{FILES, PORTS, SIGNALS, TRUNCATION, WHOLE_SANDBOX, landlock_abi};
use crate::support::snippets::{Bench, Snippets};
use crate::support::{Agent, Project, Run, assert_mentions, assert_omits};

const WRITE: &str = "Path('canary').write_text('changed')";

fn with_mode(mode: &'static str, abi: i32) -> Bench {
    let bench = Bench::of(Project::new().with_abi(abi), None).with_mode(mode);
    bench.roles("web: network = [443]");
    bench
}

fn report(bench: &Bench, role: &str) -> String {
    Run::of(&mut bench.command("tools", role)).success().to_owned()
}

#[test]
fn a_refusal_names_the_setting_that_would_allow_it() {
    let bench = Bench::new();
    bench.roles("closed: network = false");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let mut client = bench.serve("closed");
    for (code, setting) in [
        (WRITE, "`level = \"read-write\"`"),
        ("open('../outside/canary')", "`read`"),
        ("os.chmod('canary', 0o600)", "`write`"),
        (&format!("socket.create_connection(('127.0.0.1', {port}))"), "`network`"),
    ] {
        assert_mentions(&client.refused(code), &["sandbox", setting]);
    }
    if bench.keeps("closed", SIGNALS) {
        let signal = format!("os.kill({}, 0)", client.pid());
        assert_mentions(&client.refused(&signal), &["sandbox", "`level = \"everything\"`"]);
    }
    assert_omits(&client.error("open('absent')"), &["sandbox"]);
    assert_omits(&bench.serve("free").error("raise OSError('Permission denied')\n0"), &["sandbox"]);
}

#[test]
fn a_hint_goes_by_where_a_path_leads() {
    let bench = Bench::new();
    let mut writer = bench.serve("writer");
    writer.value("os.symlink('../outside', 'link')");
    for path in ["../outside/canary", "link/canary"] {
        let error = writer.refused(&format!("open('{path}')"));
        assert_mentions(&error, &["`read` or `write` with"]);
    }
}

#[test]
fn required_refuses_to_start_where_the_kernel_falls_short() {
    let bench = with_mode("required", 5);
    let refusal = Run::of(&mut bench.command("serve", "reader"));
    assert_mentions(refusal.usage_error(), &["reader", "signal", "ABI 6", "best-effort"]);
    assert_eq!(bench.serve("free").value("1 + 1"), "2");
    if bench.with_mode("best-effort").keeps("reader", SIGNALS) {
        let whole = with_mode("required", WHOLE_SANDBOX);
        assert_omits(&report(&whole, "web"), &["Not enforced", "Warnings"]);
    }
}

#[test]
fn best_effort_says_exactly_what_is_not_enforced_and_enforces_the_rest() {
    let promises = [SIGNALS, PORTS, TRUNCATION, FILES];
    let gaps = promises.map(|it| it.words);
    for abi in 0..=landlock_abi().min(WHOLE_SANDBOX) {
        let missing = promises.iter().filter(|it| abi < it.since_abi).count();
        let bench = with_mode("best-effort", abi);
        let report = report(&bench, "web");
        assert_mentions(&report, &gaps[..missing]);
        assert_omits(&report, &gaps[missing..]);
        let mut client = bench.serve("web");
        client.await_log(&gaps[..missing]);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let attempts = [
            &format!("os.kill({}, 0)", client.pid()),
            &format!("socket.create_connection(('127.0.0.1', {port}))"),
            "os.truncate('canary', 0)",
            WRITE,
        ];
        for (gap, code) in attempts.into_iter().enumerate() {
            if gap < missing {
                client.value(code)
            } else {
                client.refused(code)
            };
        }
    }
}

#[test]
fn off_confines_nothing_and_says_so() {
    let bench = with_mode("off", WHOLE_SANDBOX);
    assert_mentions(&report(&bench, "reader"), &["Not enforced", "\"off\""]);
    bench.serve("reader").value(WRITE);
    assert_eq!(bench.project.read("canary"), "changed");
}

#[test]
fn the_drop_in_mode_is_unconfined() {
    let bench = Bench::new();
    let mut client = bench.project.connect(&["serve", "../agents"]);
    client.value("Path('../outside/canary').write_text('changed')");
    client.value(&format!("os.kill({}, 0)", client.pid()));
    assert_eq!(bench.project.read("../outside/canary"), "changed");
}

#[test]
fn grants_that_undo_the_sandbox_are_warned_of_at_start() {
    let bench = Bench::new();
    bench.project.write("../outside/keys.env", "KEY=1");
    bench.roles(
        "keyed: env_file = 'outside/keys.env'
         nosy: read = ['outside', 'data']
         coder: write = ['agents']
         admin: write = ['roles.toml']",
    );
    for (role, facts) in [
        ("nosy", ["can read the env file of the role keyed", "can read the state of the role"]),
        ("coder", ["can write the served folder", "agents"]),
        ("admin", ["can write the config", "roles.toml"]),
    ] {
        assert_mentions(&report(&bench, role), &facts);
        bench.serve(role).await_log(&facts);
    }
    assert_omits(&report(&bench, "writer"), &["Warnings"]);
}

#[test]
fn a_config_is_not_reloaded_while_a_role_that_can_write_it_is_served() {
    let project = Project::new();
    project.agent("../agents", Agent::echo());
    let config = "[roles.reader]\nfolders = ['../agents']\ntools = ['Echo']\n\
                  [roles.writer]\nextends = 'reader'\nlevel = 'read-write'\n";
    project.agent("../agents", Agent::named("Hidden"));
    project.config(config);
    let (mut reader, mut writer) = (project.serve("reader"), project.serve("writer"));
    for client in [&mut reader, &mut writer] {
        assert_eq!(client.names(), ["Echo"]);
    }
    project.config(&config.replace("['Echo']", "['*']"));
    reader.await_names(&["Echo", "Hidden"]);
    writer.await_log(&["so it is not reloaded; check it, then restart"]);
    writer.call_with("Hidden", json!({})).assert_unknown_tool("Hidden");
}
