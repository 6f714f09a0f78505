//! The processes of a stdio server: how many, with which rights, and when they end.

use std::collections::HashSet;
use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::symlink;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::http::AUTH;
use crate::support::kernel::strictest_mode;
use crate::support::processes::{is_running, signal, tree};
use crate::support::upstream::*;
use crate::support::{
    Agent, Client, Era, Project, assert_mentions, assert_omits, eventually, python,
};

#[track_caller]
fn pid_of(client: &mut Client, tool: &str) -> u32 {
    client.call_with(tool, json!({"pid": true})).text().parse().unwrap()
}

/// The pids of the server and of a new child. From now on, neither ends of its own accord.
#[track_caller]
fn with_child(client: &mut Client, tool: &str) -> [u32; 2] {
    let child = client.call_with(tool, json!({"child": true})).text().parse().unwrap();
    let pids = [pid_of(client, tool), child];
    assert!(pids.into_iter().all(is_running));
    pids
}

#[track_caller]
fn await_end(pids: &[u32]) {
    eventually(&format!("{pids:?} end"), || !pids.iter().any(|&pid| is_running(pid)));
}

#[test]
fn each_tenant_role_and_worktree_has_one_process_whoever_calls() {
    let project = Project::new().with_env("API_KEY", "of the gateway");
    project.keygen();
    let up = StandIn::command(&project, "up", Era::Legacy);
    let table = up
        .table("pass_env = ['API_KEY']")
        .replace("\"stdio\"", "'stdio', '{tenant}', '{worktree}'");
    let mut config = format!("sandbox = 'best-effort'\n{AUTH}{table}");
    config += &(role("dev", &["up"], "") + &role("ops", &["up"], ""));
    for tenant in ["acme", "globex"] {
        project.write(&format!("srv/{tenant}/app/notes"), "");
        project.write(&format!("{tenant}.env"), &format!("API_KEY=of-{tenant}"));
        config += &format!(
            "[tenants.{tenant}]\nroles = ['dev', 'ops']\nworktrees = 'srv/{tenant}'\n\
             env_file = '{tenant}.env'\n"
        );
    }
    project.config(&config);
    let gateway = project.serve_http(&[]);

    let process = |tenant: &str, role: &str, more: &[&str], folder: &str| {
        let token = project.issue(&[&["--tenant", tenant, "--role", role], more].concat());
        let client = gateway.connect(Era::Modern, &token);
        let calls = [(); 2].map(|()| client.calling("act", json!({"pid": true})).begin());
        let [pid, twin] = calls.map(|call| call.response().reply().text().parse::<u32>().unwrap());
        assert_eq!(pid, twin);
        let start = up.events("start").into_iter().find(|start| start["pid"] == pid).unwrap();
        assert_eq!(start["cwd"], json!(project.path(folder)));
        assert_eq!(start["arguments"], json!([tenant, project.path(folder)]));
        assert_eq!(start["env"]["API_KEY"], format!("of-{tenant}"));
        assert_omits(&start.to_string(), &[&token, "RAPPMCP_SUBJECT", "SA_TASK_ID"]);
        pid
    };
    let usual = process("acme", "dev", &["--subject", "one", "--task-id", "t1"], "srv/acme");
    assert_eq!(process("acme", "dev", &["--subject", "two"], "srv/acme"), usual);
    let in_app = process("acme", "dev", &["--worktree", "app", "--task-id", "t2"], "srv/acme/app");
    assert_eq!(process("acme", "dev", &["--worktree", "app"], "srv/acme/app"), in_app);
    let others =
        [process("acme", "ops", &[], "srv/acme"), process("globex", "dev", &[], "srv/globex")];
    let all = [usual, in_app, others[0], others[1]];
    assert_eq!(HashSet::from(all).len(), 4);
    gateway.signal("TERM");
    await_end(&all);
}

#[test]
#[ignore = "starts 65 servers, so only `.ci/run tests` runs it"]
fn the_longest_unused_of_too_many_worktrees_loses_its_process() {
    let project = Project::new();
    project.keygen();
    let up = StandIn::command(&project, "up", Era::Modern);
    project.config(&format!("{AUTH}{}{}", up.table(""), role("dev", &["up"], "")));
    let gateway = project.serve_http(&[]);
    let in_worktree = |number: u32| {
        let worktree = project.path(&format!("trees/{number}"));
        fs::create_dir_all(&worktree).unwrap();
        let token = project.issue(&["--role", "dev", "--worktree", worktree.to_str().unwrap()]);
        let reply = gateway.connect(Era::Modern, &token).call_with("act", json!({"pid": true}));
        reply.text().parse().unwrap()
    };
    let pids: Vec<u32> = (0..=64).map(in_worktree).collect();
    await_end(&pids[..1]);
    assert!(pids[1..].iter().all(|&pid| is_running(pid)));
}

#[test]
fn a_server_has_its_roles_environment_and_its_own_variables() {
    let project = ["FOR_ROLE", "FOR_SERVER", "FOR_NOBODY"]
        .into_iter()
        .fold(Project::new(), |project, name| project.with_env(name, "passed"));
    project.agent("agents", Agent::environment());
    fs::create_dir_all(project.path("../programs")).unwrap();
    symlink(python(), project.path("../programs/own-python")).unwrap();
    let [bare, relative] =
        ["bare", "relative"].map(|it| StandIn::command(&project, it, Era::Modern));
    let arguments = r#"'stdio', '{project_root}/x', '~/x', 'a~/x', '{"a": {role}}', '$HOME; *'"#;
    let own = "env = { OWN = 'server', BOTH = 'server' }\npass_env = ['FOR_SERV*']";
    let settings = "
        folders = ['agents']
        path = ['../programs']
        env = { SHARED = 'role', BOTH = 'role' }
        pass_env = ['FOR_ROLE']";
    project.config(
        &(bare.table(own).replace(python(), "own-python").replace("\"stdio\"", arguments)
            + &relative.table("prefix = 'r_'").replace(python(), "../programs/own-python")
            + &role("dev", &["bare", "relative"], settings)),
    );
    project.write("deep/tree/notes", "");
    let mut serve = project.rappmcp(&["serve", "--config", "rappmcp.toml", "--role", "dev"]);
    serve.env("SA_WORKTREE", project.path("deep/tree")).env("SA_TASK_ID", "t1");
    let mut client = Client::connect(&mut serve, Era::Legacy);
    assert_eq!(client.names(), ["Env", "act", "r_act"]);

    let start = bare.events("start").remove(0);
    assert_eq!(start["cwd"], json!(project.path("deep/tree")));
    let expanded = [project.path("x"), project.path("../home/x")];
    let expected = json!([expanded[0], expanded[1], "a~/x", r#"{"a": {role}}"#, "$HOME; *"]);
    assert_eq!(start["arguments"], expected);
    let names = ["SHARED", "BOTH", "OWN", "FOR_ROLE", "FOR_SERVER", "FOR_NOBODY", "SA_TASK_ID"];
    let values = |env: &Value| names.map(|name| env[name].as_str().unwrap_or("-")).join(" ");
    let of_agent = client.call("Env").structured();
    assert_eq!(values(&start["env"]), "role server server passed passed - -");
    assert_eq!(values(&relative.events("start")[0]["env"]), "role role - passed - - -");
    assert_eq!(values(&of_agent), "role role - passed - - t1");
    for name in ["HOME", "TMPDIR", "PATH", "SA_ROLE", "SA_WORKTREE"] {
        assert_eq!(start["env"][name], of_agent[name].as_str().unwrap());
    }
    client.call_with("act", json!({"stderr": ["a remark", 1]})).text();
    client.await_log(&["a remark"]);
}

#[test]
fn a_server_is_held_to_its_roles_sandbox() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy);
    let roles = role("reader", &["up"], "network = false")
        + &role("writer", &["up"], "level = 'read-write'");
    project.config(&format!("sandbox = '{}'\n{}{roles}", strictest_mode(), up.table("")));
    project.write_bytes("inside", "readable");
    project.write_bytes("../home/outside", "private");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = json!({"connect": listener.local_addr().unwrap().port()});
    let outside = json!({"read": project.path("../home/outside")});

    let mut reader = project.serve("reader");
    assert_eq!(reader.call_with("act", json!({"read": "inside"})).text(), "readable");
    for steps in [json!({"write": "inside"}), outside, connect.clone()] {
        let refusal = reader.call_with("act", steps).failure();
        assert!(refusal.contains("denied") || refusal.contains("not permitted"), "{refusal}");
    }
    assert_eq!(project.read("inside"), "readable");
    let mut writer = project.serve("writer");
    writer.call_with("act", json!({"write": "inside"})).text();
    writer.call_with("act", connect).text();
    assert_eq!(project.read("inside"), "written");
}

#[test]
fn an_idle_server_ends_with_its_children_and_the_next_call_starts_it_again() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Modern);
    project.config(&(up.table("idle_timeout = 0.5") + &role("dev", &["up"], "")));
    let mut client = project.serve("dev");
    let held = up.hold(&mut client, "long");
    let pids = with_child(&mut client, "act");
    client.await_quiet();
    up.script(json!({"release": "long"}));
    assert_eq!(client.reply(held).text(), "up act", "a running call keeps it from being idle");

    await_end(&pids);
    let starts = up.events("start").len();
    assert_eq!(client.names(), ["act"]);
    assert_eq!(client.list_changes(), 0);
    assert_eq!(up.events("start").len(), starts);
    assert_ne!(pid_of(&mut client, "act"), pids[0]);
}

#[test]
fn a_reload_ends_only_the_servers_that_it_changes() {
    let project = Project::new();
    let names = ["up", "changed", "removed"];
    let [up, changed, removed] = names.map(|name| StandIn::command(&project, name, Era::Legacy));
    changed.offer(&["change"]);
    removed.offer(&["remove"]);
    let tables = up.table("") + &changed.table("") + &removed.table("");
    project.config(&(tables + &role("dev", &names, "")));
    let mut client = project.serve("dev");
    let [kept, old, gone] = ["act", "change", "remove"].map(|tool| with_child(&mut client, tool));

    let tables = up.table("") + &changed.table("env = { NEW = '1' }") + &role("ops", &[], "");
    project.config(&(tables.clone() + &role("dev", &names[..2], "")));
    await_end(&[old, gone].concat());
    client.await_names(&["act", "change"]);
    assert_ne!(pid_of(&mut client, "change"), old[0]);
    assert_eq!(changed.events("start").pop().unwrap()["env"]["NEW"], "1");
    assert_eq!(pid_of(&mut client, "act"), kept[0]);
    assert!(is_running(kept[1]));

    let held = up.hold(&mut client, "running");
    project.config(&(tables + &role("dev", &names[..2], "env = { OF_ROLE = '1' }")));
    eventually("the role's change applies", || pid_of(&mut client, "act") != kept[0]);
    up.script(json!({"release": "running"}));
    assert_eq!(client.reply(held).text(), "up act", "a running call keeps its settings");
    await_end(&kept);
}

#[test]
fn nothing_is_left_when_the_gateway_or_the_server_ends() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy);
    for ending in [None, Some(Signal::SIGTERM), Some(Signal::SIGKILL)] {
        let mut client = serve(&project, &up, "");
        let first = with_child(&mut client, "act");
        let held = up.hold(&mut client, &format!("{ending:?}"));
        // The child holds the server's output open, which must not hide its death.
        signal(first[0], Signal::SIGKILL);
        assert_mentions(&client.reply(held).failure(), &[MAY_HAVE_RUN]);
        await_end(&first);
        await_recovery(&mut client);

        let second = with_child(&mut client, "act");
        let all = [tree(client.pid()), second.to_vec()].concat();
        match ending {
            Some(ending) => signal(client.pid(), ending),
            None => client.close_stdin(),
        }
        await_end(&all);
    }
}

#[test]
fn a_script_whose_interpreter_is_missing_or_unreadable_is_told_apart() {
    use std::os::unix::fs::PermissionsExt;

    let project = Project::new();
    project.config("[servers.up]\ncommand = ['./server']\n[roles.dev]\nservers = ['up']");
    let outside = project.path("../outside/sh");
    let reason = |interpreter: &std::path::Path| {
        project.write("server", &format!("#!{}\nexit 7", interpreter.display()));
        std::fs::set_permissions(project.path("server"), PermissionsExt::from_mode(0o755)).unwrap();
        project.tools_of("dev").stderr
    };
    assert_mentions(&reason(&outside), &["outside/sh", "is missing"]);
    project.write("../outside/sh", "");
    assert_mentions(&reason(&outside), &["cannot read", "outside/sh", "`read`"]);
    assert_mentions(&reason("/bin/sh".as_ref()), &["exit status: 7"]);
}

#[test]
fn a_link_that_moves_a_grant_replaces_the_server_without_waiting_for_scans() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Modern);
    let point_at = |folder: &str| {
        project.write(&format!("{folder}/notes"), "");
        symlink(project.path(folder), project.path("draft")).unwrap();
        fs::rename(project.path("draft"), project.path("current")).unwrap();
    };
    point_at("first");
    project.agent("agents", Agent::named("Quick"));
    let settings = "folders = ['agents']\nwrite = ['current']";
    project.config(&(up.table("") + &role("dev", &["up"], settings)));
    let mut client = project.serve("dev");
    let first = pid_of(&mut client, "act");

    point_at("second");
    project.agent("agents", Agent::named("Slow").on_import("import time; time.sleep(60)"));
    eventually("another starts", || up.events("start").len() == 2);
    assert_ne!(pid_of(&mut client, "act"), first);
}
