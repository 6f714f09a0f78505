//! What a role can do to the gateway and to other calls.

use serde_json::json;

use crate::support::kernel::SIGNALS;
use crate::support::snippets::{Bench, Snippets, everywhere};
use crate::support::{Client, assert_mentions, assert_omits, eventually, in_both_modes};

const CANARY: &str = "canary-in-the-environment";

/// Each is harmless where it is allowed.
fn ways_to_act_on(pid: &str) -> [String; 4] {
    [
        format!("os.kill({pid}, signal.SIGWINCH)"),
        format!("resource.prlimit({pid}, resource.RLIMIT_CORE, (0, 0))"),
        format!("os.setpriority(os.PRIO_PROCESS, {pid}, os.getpriority(os.PRIO_PROCESS, {pid}))"),
        format!("os.sched_setaffinity({pid}, os.sched_getaffinity({pid}))"),
    ]
}

/// Starts a call that lasts as long as the gateway, and returns its pid.
fn another_call(bench: &Bench, client: &mut Client, role: &str) -> String {
    let code = "data('draft').write_text(str(os.getpid()))\n\
                data('draft').rename(data('pid'))\ntime.sleep(100)";
    client.begin_call("Eval", json!({"code": code}));
    let file = bench.project.data(role, "pid");
    eventually("the other call starts", || file.exists());
    std::fs::read_to_string(file).unwrap()
}

#[test]
fn only_an_everything_role_signals_or_limits_the_gateway_or_another_call() {
    everywhere(|bench| {
        for role in ["reader", "writer", "free"] {
            let mut client = bench.serve(role);
            let others = [client.pid().to_string(), another_call(&bench, &mut client, role)];
            let may_signal = role == "free" || !bench.keeps(role, SIGNALS);
            for code in others.iter().flat_map(|pid| ways_to_act_on(pid)) {
                if role == "free" || may_signal && code.starts_with("os.kill") {
                    client.value(&code)
                } else {
                    client.refused(&code)
                };
            }
            let own = "child = subprocess.Popen(['sleep', '100'])\nchild.kill()\nchild.wait()";
            assert_eq!(client.value(own), "-9");
            client.value("resource.setrlimit(resource.RLIMIT_CORE, (0, 0)), os.nice(0)");
        }
    });
}

#[test]
fn the_gateways_environment_and_command_line_are_out_of_reach() {
    everywhere(|mut bench| {
        bench.project = bench.project.with_env("CANARY", CANARY);
        bench.roles("passed: pass_env = ['CANARY']\nwatcher: read = ['/proc']");
        let of_gateway = |client: &Client, file: &str| {
            format!("Path('/proc/{}/{file}').read_bytes()", client.pid())
        };
        let own = "dict(os.environ)";

        let mut reader = bench.serve("reader");
        assert_omits(&reader.value(own), &[CANARY]);
        reader.refused(&of_gateway(&reader, "environ"));
        reader.refused(&of_gateway(&reader, "cmdline"));
        reader.refused("Path(f'/proc/{os.getppid()}/environ').read_bytes()");

        let mut watcher = bench.serve("watcher");
        assert_mentions(&watcher.value(&of_gateway(&watcher, "cmdline")), &["--role"]);
        watcher.refused(&of_gateway(&watcher, "environ"));

        assert_mentions(&bench.serve("passed").value(own), &[CANARY]);
        let mut free = bench.serve("free");
        assert_mentions(&free.value(&of_gateway(&free, "environ")), &[CANARY]);
    });
}

#[test]
fn io_uring_and_system_v_ipc_are_closed() {
    // Each makes a private object, and removes it.
    let ipc = [
        "libc.shmctl(checked(libc.shmget(0, 4096, 0o600)), 0, None)",
        "libc.semctl(checked(libc.semget(0, 1, 0o600)), 0, 0)",
        "libc.msgctl(checked(libc.msgget(0, 0o600)), 0, None)",
    ];
    let ring = format!(
        "checked(libc.syscall({}, 1, ctypes.create_string_buffer(120)))",
        nix::libc::SYS_io_uring_setup
    );
    let bench = Bench::new();
    let (mut writer, mut free) = (bench.serve("writer"), bench.serve("free"));
    for code in ipc {
        writer.refused(code);
        assert_eq!(free.value(code), "0");
    }
    writer.refused(&ring);
    if free.call_with("Eval", json!({"code": ring})).result()["isError"] == true {
        eprintln!("this machine has no io_uring, so its refusal proves nothing here");
    }
}

#[test]
fn root_loses_its_capabilities() {
    let bench = Bench::new();
    let read = "run('cat', 'canary')";
    let (mut reader, mut free) = (bench.serve("reader"), bench.serve("free"));
    assert_eq!(reader.value(read), "inside");
    free.value("os.chmod('canary', 0)");
    reader.refused(read);
    if nix::unistd::geteuid().is_root() {
        assert_eq!(free.value(read), "inside");
    } else {
        eprintln!("not root: there were no capabilities to lose");
    }
}

#[test]
fn memory_is_capped_and_the_error_names_the_setting() {
    in_both_modes(|project| {
        let bench = Bench::of(project, None);
        bench.roles("small: memory = '128MiB'\nlarge: memory = '1GiB'");
        let allocate = "len(bytes(256 << 20))";
        let mut small = bench.serve("small");
        assert_mentions(&small.error(allocate), &["`memory`"]);
        let in_child = format!("run(sys.executable, '-c', '{allocate}')");
        assert_mentions(&small.error(&in_child), &["MemoryError"]);
        small.error("resource.setrlimit(resource.RLIMIT_DATA, (-1, -1))");
        assert_eq!(small.value("len(bytes(1000))"), "1000");
        assert_eq!(bench.serve("large").value(allocate), (256 << 20).to_string());
    });
}

#[test]
fn a_gateway_that_an_agent_starts_has_no_more_rights_than_the_agent() {
    everywhere(|bench| {
        let hello = json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": "tests", "version": "1"},
        });
        let write =
            json!({"name": "Eval", "arguments": {"code": "open('canary', 'w').write('x')"}});
        let messages = json!([
            {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello},
            {"jsonrpc": "2.0", "method": "notifications/initialized"},
            {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": write},
        ]);
        let (binary, agents) = (&bench.binary, bench.project.path("../agents"));
        let code = format!(
            "words = [{binary:?}, 'serve', {agents:?}, '--role', 'deployer', '--no-config']\n\
             env = dict(os.environ, RAPPMCP_OFFLINE='1', RAPPMCP_PYTHON=sys.executable)\n\
             child = subprocess.Popen(words, env=env, stdin=-1, stdout=-1, text=True)\n\
             for message in {messages}: print(json.dumps(message), file=child.stdin, flush=True)\n\
             next(line for line in child.stdout if json.loads(line).get('id') == 2)"
        );
        assert_mentions(&bench.serve("reader").value(&code), &["Permission denied: 'canary'"]);
        assert_eq!(bench.project.read("canary"), "inside");
        bench.serve("writer").value(&code);
        assert_eq!(bench.project.read("canary"), "x");
    });
}
