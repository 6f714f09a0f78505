//! A file system that stops answering costs only the tenant whose files it holds.

use std::io::Read;
use std::process::{Child, Stdio};

use serde_json::json;

use crate::support::http::Gateway;
use crate::support::tenants::*;
use crate::support::{Agent, Era, Project, eventually, python};

/// Mounts a FUSE file system over the folder, which fails so many requests and then answers none.
const HANG: &str = "
import ctypes, errno, os, struct, sys
device = os.open('/dev/fuse', os.O_RDWR)
options = f'fd={device},rootmode=40000,user_id=0,group_id=0'.encode()
assert ctypes.CDLL(None).mount(b'dead', sys.argv[1].encode(), b'fuse', 0, options) == 0
def answer(error, body):
    request = os.read(device, 1 << 21)
    os.write(device, struct.pack('Ii', 16 + len(body), -error) + request[8:16] + body)
answer(0, struct.pack('II16x', 7, 19))
print(flush=True)
for _ in range(int(sys.argv[2])):
    answer(errno.EIO, b'')
sys.stdin.read()";

fn tenants_with_keys() -> Project {
    let project = two_tenants();
    project.agent("agents", Agent::new("Key", "return os.environ['API_KEY']"));
    project.agent("own/acme", Agent::named("Own"));
    project.write("env/acme/file", "API_KEY=key-of-acme");
    let settings = Settings { dev: "pass_env = ['API_KEY']", ..<_>::default() };
    project.config(&config(&settings).replace("env/acme.env", "env/acme/file"));
    project
}

fn serve_with_own_mounts(project: &Project) -> Gateway {
    let mut command = project.command("unshare");
    command.args(["--map-root-user", "--mount", env!("CARGO_BIN_EXE_rappmcp"), "serve"]);
    Gateway::start(command.args(["--config", "rappmcp.toml", "--http", "127.0.0.1:0"]))
}

fn hang(project: &Project, gateway: &Gateway, folder: &str, answers: u32) -> Child {
    let mut enter = project.command("nsenter");
    enter.args(["--user", "--mount", "--preserve-credentials", "--target"]);
    enter.arg(gateway.process.pid().to_string());
    enter.args([python(), "-c", HANG]).arg(project.path(folder)).arg(answers.to_string());
    let mut daemon = enter.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    daemon.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    daemon
}

fn expect_only_acme_to_be_lost(mut gateway: Gateway, mut daemon: Child) {
    gateway.process.await_log(&["not serving the tenant acme", "does not answer"]);
    gateway.get("/healthz").expect(200);
    gateway.signal("TERM");
    assert_eq!(gateway.process.exit_code(), Some(0));
    daemon.wait().unwrap();
}

#[test]
#[ignore = "needs /dev/fuse and the right to make namespaces; `.ci/run tests` runs it"]
fn it_stops_neither_the_calls_nor_the_reloads_of_another_tenant() {
    for dead in ["env/acme", "srv/acme", "own/acme"] {
        let project = tenants_with_keys();
        let gateway = serve_with_own_mounts(&project);
        let [acme, globex] = clients(&project, &gateway, Era::Modern);
        assert_eq!(acme.call("Own").text(), "Own");
        let daemon = hang(&project, &gateway, dead, 0);

        let _stuck: Vec<_> = (0..8).map(|_| acme.calling("Own", json!({})).begin()).collect();
        project.replace("env/globex.env", "API_KEY=rotated");
        eventually("the rotation applies", || globex.call("Key").text() == "rotated");
        expect_only_acme_to_be_lost(gateway, daemon);
    }
}

#[test]
#[ignore = "needs /dev/fuse and the right to make namespaces; `.ci/run tests` runs it"]
fn nor_does_one_that_dies_in_the_middle_of_a_reload() {
    let project = tenants_with_keys();
    let gateway = serve_with_own_mounts(&project);
    let globex = gateway.connect(Era::Modern, &token(&project, "globex", &[]));
    let daemon = hang(&project, &gateway, "env/acme", 1);

    project.replace("env/globex.env", "API_KEY=rotated");
    eventually("the rotation applies", || globex.call("Key").text() == "rotated");
    expect_only_acme_to_be_lost(gateway, daemon);
}
