//! Host lists on loopback. `tests/hosts` has the same against mock hosts, with real clients.

use std::io::ErrorKind;
use std::net::TcpListener;

use serde_json::json;

use crate::support::snippets::{Bench, Snippets, everywhere};
use crate::support::tenants::lines_in;
use crate::support::{Client, Era, Orchestrator, Run};
use crate::support::{assert_mentions, assert_omits, eventually, python};

fn listener() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

#[track_caller]
fn assert_unvisited(listener: &TcpListener) {
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

fn connect(port: impl std::fmt::Display) -> String {
    format!("socket.create_connection(('127.0.0.1', {port}), 20).close()")
}

#[test]
fn a_refusal_names_its_host_to_the_caller_the_log_and_the_trail_with_a_line_that_works() {
    everywhere(|bench| {
        let [(listed, allowed), (unlisted, refused)] = [listener(), listener()];
        bench.roles(&format!("dev: network = ['localhost:{allowed}']"));
        let mut command = bench.command("serve", "dev");
        let mut client = Client::connect(command.arg("--audit=../audit.jsonl"), Era::Legacy);
        let error = client.error(&format!("{}\n{}", connect(allowed), connect(refused)));
        assert!(listed.accept().is_ok());
        assert_unvisited(&unlisted);

        let line = format!("network = [\"localhost:{allowed}\", \"127.0.0.1:{refused}\"]");
        let facts = [&format!("refused 127.0.0.1:{refused}.")[..], &line];
        assert_mentions(&error, &facts);
        client.await_log(&facts);
        let end = lines_in(&bench.project, "../audit.jsonl").pop().unwrap();
        assert_eq!(end["hosts"], json!([format!("localhost:{allowed}")]));
        assert_eq!(end["blocked"], json!([format!("127.0.0.1:{refused}")]));

        let caught = format!("try: {}\nexcept OSError: pass\n'coped'", connect(refused));
        let blocks = client.call_with("Eval", json!({"code": caught})).result()["content"].clone();
        assert_eq!(blocks[0]["text"], "coped");
        assert_mentions(blocks[1]["text"].as_str().unwrap(), &facts);

        bench.roles(&format!("dev: {line}"));
        assert_eq!(bench.serve("dev").value(&connect(refused)), "None");
        assert!(unlisted.accept().is_ok());
    });
}

#[test]
fn a_call_runs_servers_of_its_own_and_reaches_them() {
    everywhere(|bench| {
        bench.roles("dev: network = ['self']");
        let mut client = bench.serve("dev");
        for (family, bound, dialled) in [
            ("AF_INET", "127.0.0.1", "localhost"),
            ("AF_INET", "0.0.0.0", "127.0.0.1"),
            ("AF_INET", "", "0.0.0.0"),
            ("AF_INET6", "::1", "::1"),
            ("AF_INET6", "::", "127.0.0.1"),
        ] {
            let code = format!(
                "server = socket.socket(socket.{family})\nserver.bind(({bound:?}, 0))\n\
                 server.listen()\nserver.listen(9)\n\
                 ours = socket.create_connection(({dialled:?}, server.getsockname()[1]))\n\
                 ours.sendall(b'hi')\nserver.accept()[0].recv(2)"
            );
            assert_eq!(client.value(&code), "b'hi'", "{bound} by {dialled}");
        }
        // As a test suite does: find a free port, start a server there, and try until it is up.
        let suite = "
import urllib.request
with socket.socket() as probe:
    probe.bind(('127.0.0.1', 0))
    port = probe.getsockname()[1]
child = subprocess.Popen([sys.executable, '-m', 'http.server', str(port)])
for _ in range(2000):
    try:
        page = urllib.request.urlopen(f'http://localhost:{port}/canary').read()
        break
    except OSError:
        time.sleep(0.02)
page";
        assert_eq!(client.value(suite), "b'inside'");
    });
}

#[test]
fn trying_its_own_port_or_listing_the_machines_addresses_is_no_refusal() {
    everywhere(|bench| {
        bench.roles("dev: network = ['self']");
        let code = "
server = socket.create_server(('127.0.0.1', 0))
port = server.getsockname()[1]
tries = [socket.socket().connect_ex(('127.0.0.2', port)), socket.socket().connect_ex(('127.0.0.1', port))]
server.close()
[bool(it) for it in tries + [socket.socket().connect_ex(('127.0.0.1', port))]], socket.if_nameindex()[0]";
        let mut client = bench.serve("dev");
        assert_eq!(client.value(code), "([True, False, True], (1, 'lo'))");
        client
            .refused("socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_USERSOCK)");
    });
}

#[test]
fn no_other_local_service_is_a_calls_own() {
    everywhere(|bench| {
        bench.roles("dev: network = ['self']");
        let (theirs, port) = listener();
        let mut client = bench.serve("dev");
        let beside = format!("own = socket.create_server(('127.0.0.2', {port}))\n");
        let shared = format!("socket.create_server(('127.0.0.1', {port}), reuse_port=True)");
        assert_mentions(&client.error(&(beside + &connect(port))), &["sandbox refused"]);
        assert_mentions(&client.error(&shared), &["Address already in use"]);
        assert_unvisited(&theirs);

        // First another call's server, and then a stranger's on a port that this call has left.
        let holder = format!(
            "server = socket.create_server(('127.0.0.1', 0))\nport = server.getsockname()[1]\n\
             {0}\ndata('draft').write_text(str(port))\ndata('draft').rename(data('port'))\n\
             while not data('close').exists(): time.sleep(0.01)\nserver.close()\n\
             while not data('taken').exists(): time.sleep(0.01)\n{0}",
            connect("port")
        );
        let holding = client.begin_call("Eval", json!({"code": holder}));
        let data = |name| bench.project.data("dev", name);
        eventually("its server is up", || data("port").exists());
        let port = std::fs::read_to_string(data("port")).unwrap();
        assert_mentions(&client.error(&connect(&port)), &["sandbox refused"]);
        std::fs::write(data("close"), "").unwrap();
        let mut stranger = None;
        eventually("the port is free", || {
            stranger = TcpListener::bind(format!("127.0.0.1:{port}")).ok();
            stranger.is_some()
        });
        std::fs::write(data("taken"), "").unwrap();
        assert_mentions(&client.reply(holding).failure(), &["sandbox refused"]);
        stranger.iter().for_each(|it| it.set_nonblocking(true).unwrap());
        assert_unvisited(&stranger.unwrap());
    });
}

/// Becomes the program in its arguments, under a filter that allows all but has a listener.
const OUTER_SANDBOX: &str = "
import ctypes, os, struct, sys
libc, allow = ctypes.CDLL(None), ctypes.create_string_buffer(struct.pack('HBBI', 6, 0, 0, 0x7FFF0000))
assert libc.prctl(38, 1, 0, 0, 0) == 0
seccomp = {'x86_64': 317, 'aarch64': 277}[os.uname().machine]
os.set_inheritable(libc.syscall(seccomp, 1, 8, struct.pack('HP', 1, ctypes.addressof(allow))), True)
os.execv(sys.argv[1], sys.argv[1:])";

#[test]
fn where_no_broker_can_run_a_host_list_means_no_network_and_the_reports_say_why() {
    let api = Orchestrator::start();
    let host = api.url.trim_start_matches("http://");
    let bench = Bench::new();
    let project = &bench.project;
    project.config(&format!(
        "[roles.dev]\nfolders = ['../agents']\nnetwork = ['{host}']\n\
         [roles.open]\nfolders = ['../agents']"
    ));
    let get = format!("import urllib.request\nurllib.request.urlopen('{}').status", api.url);
    let get = json!({ "code": get }).to_string();
    let binary = bench.binary.to_str().unwrap();
    let run = |before: &[&str], args: &[&str]| {
        let mut command = project.command("env");
        Run::of(command.args(before).arg(binary).args(args).arg("--config=rappmcp.toml"))
    };
    for (before, why) in [
        (&["RAPPMCP_LANDLOCK_ABI=0"][..], "no Landlock"),
        (&[python(), "-c", OUTER_SANDBOX], "inside another sandbox"),
    ] {
        for report in [&["tools", "--role=dev"][..], &["check"]] {
            assert_mentions(&run(before, report).printed(), &["has no network", why]);
        }
        assert_mentions(&run(before, &["call", "Eval", &get, "--role=dev"]).refusal(), &["denied"]);
        assert!(api.requests().is_empty());
        assert_eq!(run(before, &["call", "Eval", &get, "--role=open"]).success(), "200\n");
        api.only_request();
    }
    assert_omits(&run(&[], &["check"]).printed(), &["has no network", "list of hosts"]);
    assert_eq!(run(&[], &["call", "Eval", &get, "--role=dev"]).success(), "200\n");
}
