//! What every platform promises, tested with nothing that only one of them has.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use crate::support::{Agent, Client, PATIENCE, Project, assert_mentions, eventually};

const HANG: &str = "time.sleep(90)";

/// Starts a helper that echoes on a connection to `port`, waits until it has connected, and runs
/// `then`.
fn parent() -> Agent {
    let perform = r#"
        import subprocess
        echo = (
            f"import socket; line = socket.create_connection(('127.0.0.1', {args['port']}))\n"
            "print(flush=True)\n"
            "while byte := line.recv(1): line.send(byte)"
        )
        subprocess.Popen([sys.executable, '-c', echo], stdout=subprocess.PIPE).stdout.readline()
        exec(args['then'])
        return 'answered'
    "#;
    Agent::new("Parent", perform)
}

/// A call, and the line to its helper. Dropping it ends a helper that is still there.
struct Call {
    id: u64,
    line: TcpStream,
}

impl Call {
    fn begin(client: &mut Client, then: &str) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap();
        port.set_nonblocking(true).unwrap();
        let arguments = json!({"port": port.local_addr().unwrap().port(), "then": then});
        let id = client.begin_call("Parent", arguments);
        let mut accepted = None;
        eventually("the helper connects", || {
            accepted = port.accept().ok();
            accepted.is_some()
        });
        let (line, _) = accepted.unwrap();
        line.set_nonblocking(false).unwrap();
        line.set_read_timeout(Some(PATIENCE)).unwrap();
        Self { id, line }
    }

    #[track_caller]
    fn assert_helper_lives(&mut self) {
        self.line.write_all(b"?").unwrap();
        self.line.read_exact(&mut [0]).unwrap();
    }

    #[track_caller]
    fn await_helpers_end(&mut self) {
        let read = self.line.read(&mut [0]).map_err(|error| error.kind());
        assert!(matches!(read, Ok(0) | Err(ErrorKind::ConnectionReset)), "{read:?}");
    }
}

#[test]
fn a_helper_ends_with_its_call_however_that_ends() {
    let project = Project::new();
    let mut client = project.serve_dev("", [parent()]);
    let mut neighbour = Call::begin(&mut client, HANG);

    let mut answering = Call::begin(&mut client, "");
    assert_eq!(client.reply(answering.id).text(), "answered");
    answering.await_helpers_end();

    let mut crashing = Call::begin(&mut client, "os._exit(3)");
    assert_mentions(&client.reply(crashing.id).failure(), &["without an answer"]);
    crashing.await_helpers_end();

    let mut cancelled = Call::begin(&mut client, HANG);
    client.cancel(cancelled.id);
    cancelled.await_helpers_end();

    neighbour.assert_helper_lives();
    client.close_stdin();
    neighbour.await_helpers_end();
}

#[test]
fn a_timeout_ends_the_helper_even_in_a_background_role() {
    let project = Project::new();
    let mut client = project.serve_dev("timeout = 4\nbackground = true", [parent()]);
    let mut call = Call::begin(&mut client, HANG);
    assert_mentions(&client.reply(call.id).failure(), &["timed out"]);
    call.await_helpers_end();
}

#[test]
fn a_killed_gateway_takes_running_calls_with_it_and_leaves_background_helpers() {
    let project = Project::new();
    let mut client = project.serve_dev("background = true", [parent()]);
    let mut answered = Call::begin(&mut client, "");
    assert_eq!(client.reply(answered.id).text(), "answered");
    let mut running = Call::begin(&mut client, HANG);
    client.await_quiet();
    running.assert_helper_lives();

    client.kill();
    running.await_helpers_end();
    answered.assert_helper_lives();
}

#[test]
fn a_role_gets_its_path_a_private_home_and_every_byte_of_its_arguments() {
    let project = Project::new();
    let perform = "
        import shutil, tempfile
        return {
            'first': os.environ['PATH'].split(os.pathsep)[0],
            'finds_git': bool(shutil.which('git')),
            'private': [os.path.expanduser('~'), tempfile.gettempdir()],
        }
    ";
    let agents = [Agent::new("Look", perform), Agent::echo()];
    let mut client = project.serve_dev("path = ['programs']", agents);
    let seen = client.call("Look").structured();
    assert_eq!(seen["first"], json!(project.path("programs")));
    assert_eq!(seen["finds_git"], true);
    for folder in seen["private"].as_array().unwrap() {
        let folder = std::path::Path::new(folder.as_str().unwrap());
        assert!(folder.starts_with(project.path("../data")), "{folder:?}");
    }

    // Some frame's length holds a line feed, a carriage return or Ctrl-Z, which text mode alters.
    for length in [10, 13, 26] {
        let text = "\r\n\u{1a}".repeat(length)[..length].to_owned();
        assert_eq!(client.call_with("Echo", json!({"text": text})).text(), text);
    }
}

#[cfg(not(target_os = "linux"))]
#[test]
fn a_role_is_filtered_and_said_to_be_unconfined() {
    let project = Project::new();
    project.agent("agents", Agent::named("Ping"));
    project.dev_role("");
    let listed = project.tools_of("dev");
    assert_eq!(listed.names(), ["Ping"]);
    assert_mentions(&listed.stderr, &["the sandbox needs Linux"]);

    project.config("sandbox = 'required'\n[roles.dev]\nfolders = ['agents']");
    assert_mentions(project.tools_of("dev").usage_error(), &["the sandbox needs Linux"]);
}
