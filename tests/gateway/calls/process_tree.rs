//! However a call ends, everything that it started ends with it.

use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::processes::{is_running, signal, tree};
use crate::support::{
    Agent, Client, Era, Project, assert_mentions, eventually, in_both_modes, python, slowness,
    within,
};

/// The promise made for a gateway that loses its client or is killed.
const CLEANUP_LIMIT: Duration = Duration::from_secs(2);

/// Ignores SIGTERM and leaves an orphan in a new session, holding every descriptor of the call.
/// It records both pids under its `name`, then runs `then`.
fn stubborn() -> Agent {
    let perform = "
        import signal
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        worker, record = os.getpid(), data(args['name'])
        if os.fork() == 0:
            os.setsid()
            if os.fork() == 0:
                draft = record.with_suffix('.draft')
                draft.write_text(f'{worker} {os.getpid()}')
                draft.rename(record)
                time.sleep(90)
            os._exit(0)
        while not record.exists():
            time.sleep(0.01)
        exec(args['then'])
        return 'answered'
    ";
    Agent::new("Stubborn", perform)
}

const HANG: &str = "time.sleep(90)";

struct Call {
    id: u64,
    pids: [u32; 2],
}

impl Call {
    fn begin(project: &Project, client: &mut Client, name: &str, then: &str) -> Self {
        let id = client.begin_call("Stubborn", json!({"name": name, "then": then}));
        let pids = recorded_pids(project, name);
        Self { id, pids }
    }

    fn is_whole(&self) -> bool {
        self.pids.into_iter().all(is_running)
    }

    #[track_caller]
    fn await_no_survivor(&self) {
        eventually("no process of the call is left", || !self.pids.into_iter().any(is_running));
    }
}

fn recorded_pids(project: &Project, name: &str) -> [u32; 2] {
    let record = project.data("dev", name);
    eventually("the call records its pids", || record.exists());
    let text = std::fs::read_to_string(record).unwrap();
    let (worker, orphan) = text.split_once(' ').unwrap();
    [worker, orphan].map(|pid| pid.parse().unwrap())
}

/// Ends the gateway by `end` in the middle of a call, and requires all beneath `root` to go.
#[track_caller]
fn assert_everything_goes(root: u32, call_pids: [u32; 2], end: impl FnOnce()) {
    assert!(call_pids.into_iter().all(is_running));
    let mut everything = tree(root);
    everything.extend(call_pids);
    end();
    within(CLEANUP_LIMIT, "every process is gone", || !everything.iter().copied().any(is_running));
}

#[test]
fn a_timeout_ends_the_whole_tree() {
    in_both_modes(|project| {
        let timeout = format!("timeout = {}", 1.5 * f64::from(slowness()));
        let mut client = project.serve_dev(&timeout, [stubborn()]);
        let call = Call::begin(&project, &mut client, "call", HANG);
        assert_mentions(&client.reply(call.id).failure(), &["Stubborn"]);
        call.await_no_survivor();
    });
}

#[test]
fn an_answer_ends_the_whole_tree_without_waiting_for_its_pipes() {
    in_both_modes(|project| {
        let mut client = project.serve_dev("", [stubborn()]);
        let call = Call::begin(&project, &mut client, "call", "");
        assert_eq!(client.reply(call.id).text(), "answered");
        call.await_no_survivor();
    });
}

#[test]
fn a_crash_ends_the_whole_tree_without_waiting_for_its_pipes() {
    in_both_modes(|project| {
        let mut client = project.serve_dev("", [stubborn()]);
        let call = Call::begin(&project, &mut client, "call", "os._exit(3)");
        assert_mentions(&client.reply(call.id).failure(), &["Stubborn"]);
        call.await_no_survivor();
    });
}

#[test]
fn cancelling_ends_that_calls_tree_and_spares_its_neighbours() {
    in_both_modes(|project| {
        let mut client = project.serve_dev("", [stubborn(), Agent::named("Ping")]);
        let cancelled = Call::begin(&project, &mut client, "cancelled", HANG);
        let neighbour = Call::begin(&project, &mut client, "neighbour", HANG);
        assert!(cancelled.is_whole());
        client.cancel(cancelled.id);
        cancelled.await_no_survivor();
        assert_eq!(client.call("Ping").text(), "Ping");
        assert!(neighbour.is_whole());
    });
}

#[test]
fn a_background_role_lets_a_process_outlive_its_call() {
    in_both_modes(|project| {
        let mut client = project.serve_dev("background = true", [stubborn()]);
        let call = Call::begin(&project, &mut client, "call", "");
        assert_eq!(client.reply(call.id).text(), "answered");
        let [worker, orphan] = call.pids;
        eventually("the worker exits", || !is_running(worker));
        client.await_quiet();
        assert!(is_running(orphan));
        signal(orphan, Signal::SIGKILL);
    });
}

#[test]
fn closing_stdin_mid_call_ends_every_process() {
    in_both_modes(|project| {
        let mut client = project.serve_dev("", [stubborn()]);
        let call = Call::begin(&project, &mut client, "call", HANG);
        assert_everything_goes(client.pid(), call.pids, || client.close_stdin());
        assert_eq!(client.exit_code(), Some(0));
    });
}

#[test]
fn killing_the_gateway_mid_call_ends_every_process() {
    for fatal in [Signal::SIGKILL, Signal::SIGTERM] {
        in_both_modes(|project| {
            let mut client = project.serve_dev("", [stubborn()]);
            let call = Call::begin(&project, &mut client, "call", HANG);
            assert_everything_goes(client.pid(), call.pids, || signal(client.pid(), fatal));
        });
    }
}

#[test]
fn killing_the_client_mid_call_ends_every_process() {
    in_both_modes(|project| {
        project.agent("agents", stubborn());
        project.dev_role("");
        project.write(
            "relay.py",
            "
            import subprocess, sys, threading
            pipe = subprocess.PIPE
            gateway = subprocess.Popen(sys.argv[1:], stdin=pipe, stdout=pipe, stderr=pipe)

            def copy(source, sink):
                for line in source:
                    sink.write(line)
                    sink.flush()

            threading.Thread(target=copy, args=[gateway.stdout, sys.stdout.buffer]).start()
            copy(sys.stdin.buffer, gateway.stdin)
            ",
        );
        let mut relay = project.command(python());
        relay.args(["relay.py", env!("CARGO_BIN_EXE_rappmcp")]);
        relay.args(["serve", "--config=rappmcp.toml", "--role=dev"]);
        let mut client = Client::connect(&mut relay, Era::Legacy);
        let call = Call::begin(&project, &mut client, "call", HANG);
        assert_everything_goes(client.pid(), call.pids, || client.kill());
    });
}

#[test]
fn the_gateway_recovers_when_the_processes_beneath_it_are_killed() {
    in_both_modes(|project| {
        let mut client = project.serve_dev("", [stubborn(), Agent::named("Ping")]);
        let call = Call::begin(&project, &mut client, "call", HANG);
        let [_, orphan] = call.pids;
        for pid in tree(client.pid()).into_iter().skip(1) {
            if pid != orphan {
                signal(pid, Signal::SIGKILL);
            }
        }
        assert_mentions(&client.reply(call.id).failure(), &["Stubborn"]);
        call.await_no_survivor();
        assert_eq!(client.call("Ping").text(), "Ping");
    });
}
