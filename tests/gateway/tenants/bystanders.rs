//! One tenant's files and servers cost only that tenant.

use serde_json::json;

use crate::support::tenants::*;
use crate::support::upstream::{StandIn, serving};
use crate::support::{Agent, Era, eventually};

#[test]
fn many_files_that_hang_as_they_load_hold_up_no_other_tenants_scans() {
    let project = two_tenants();
    for number in 0..200 {
        let hang = "data('loading').touch()\ntime.sleep(600)";
        project.agent("own/acme", Agent::named(&format!("Hang{number}")).on_import(hang));
    }
    let gateway = project.serve_http(&["--scan-timeout", "600"]);
    let [acme, globex] = clients(&project, &gateway, Era::Modern);
    let _list = acme.message("tools/list", json!({})).begin();
    eventually("acme's scans begin", || data(&project, "acme", "loading").exists());
    assert_eq!(globex.call_with("Echo", json!({"text": "hi"})).text(), "hi");
}

#[test]
fn each_worktree_has_the_commands_of_its_own_file_as_it_is_now() {
    let project = two_tenants();
    configure(&project, &Settings { dev: "commands = ['{worktree}/AGENTS.md']", ..<_>::default() });
    let gateway = project.serve_http(&[]);
    let write = |dir: &str, text: &str| project.write(&format!("srv/acme/{dir}/AGENTS.md"), text);
    let [app, lib] = ["app", "lib"].map(|dir| {
        write(dir, &format!("`make {dir}`"));
        gateway.connect(Era::Modern, &token(&project, "acme", &["--worktree", dir]))
    });
    assert_eq!([app.names(), lib.names()], [["Echo", "app"], ["Echo", "lib"]]);
    write("app", &format!("```\n{}```", "make all\n".repeat(200_000)));
    assert_eq!([app.names(), lib.names()], [&["Echo"][..], &["Echo", "lib"]]);
    write("app", "`make again`");
    assert_eq!(app.names(), ["Echo", "again"]);
}

#[test]
fn large_answers_of_both_kinds_of_server_reach_each_tenant() {
    let project = two_tenants();
    let local = StandIn::command(&project, "local", Era::Legacy);
    let web = StandIn::command(&project, "web", Era::Modern).on_http();
    let settings = Settings { dev: &serving(&["local", "web"]), ..<_>::default() };
    project.config(&(config(&settings) + &local.table("") + &web.table("prefix = 'web_'")));
    let gateway = project.serve_http(&[]);
    for client in clients(&project, &gateway, Era::Modern) {
        for tool in ["act", "web_act"] {
            assert_eq!(client.call_with(tool, json!({"size": 500_000})).text().len(), 500_000);
        }
    }
}

/// Mounts a file system that never answers over the folder, in the namespace of the process.
#[cfg(target_os = "linux")]
const HANG: &str = "
import ctypes, os, sys
device = os.open('/dev/fuse', os.O_RDWR)
options = f'fd={device},rootmode=40000,user_id=0,group_id=0'.encode()
assert ctypes.CDLL(None).mount(b'dead', sys.argv[1].encode(), b'fuse', 0, options) == 0
print(flush=True)
sys.stdin.read()";

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs /dev/fuse and the right to make namespaces; `.ci/run tests` runs it"]
fn a_file_system_that_hangs_stops_neither_the_calls_nor_the_reloads_of_another_tenant() {
    use std::io::Read;
    use std::process::Stdio;

    use crate::support::http::Gateway;

    for dead in ["env/acme", "srv/acme", "own/acme"] {
        let project = two_tenants();
        project.agent("agents", Agent::new("Key", "return os.environ['API_KEY']"));
        project.agent("own/acme", Agent::named("Own"));
        project.write("env/acme/file", "API_KEY=key-of-acme");
        let settings = Settings { dev: "pass_env = ['API_KEY']", ..<_>::default() };
        project.config(&config(&settings).replace("env/acme.env", "env/acme/file"));
        let mut command = project.command("unshare");
        command.args(["--map-root-user", "--mount", env!("CARGO_BIN_EXE_rappmcp"), "serve"]);
        let mut gateway =
            Gateway::start(command.args(["--config", "rappmcp.toml", "--http", "127.0.0.1:0"]));
        let [acme, globex] = clients(&project, &gateway, Era::Modern);
        assert_eq!(acme.call("Own").text(), "Own");

        let mut enter = project.command("nsenter");
        enter.args([
            "--user",
            "--mount",
            "--preserve-credentials",
            "--target",
            &gateway.process.pid().to_string(),
        ]);
        enter.args([crate::support::python(), "-c", HANG]).arg(project.path(dead));
        let mut daemon = enter.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        daemon.stdout.take().unwrap().read_exact(&mut [0]).unwrap();

        let _stuck: Vec<_> = (0..8).map(|_| acme.calling("Own", json!({})).begin()).collect();
        project.replace("env/globex.env", "API_KEY=rotated");
        eventually("the rotation applies", || globex.call("Key").text() == "rotated");
        gateway.process.await_log(&["not serving the tenant acme", "does not answer"]);
        gateway.get("/healthz").expect(200);
        gateway.signal("TERM");
        assert_eq!(gateway.process.exit_code(), Some(0));
        daemon.wait().unwrap();
    }
}
