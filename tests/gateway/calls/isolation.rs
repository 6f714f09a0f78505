//! Every call is a fresh process, and one that misbehaves costs only itself.

use serde_json::json;

use crate::support::{Agent, Client, assert_mentions, assert_mentions_number, in_both_modes};

#[track_caller]
fn assert_still_serving(client: &mut Client) {
    let reply = client.call_with("Echo", json!({"text": "still here"}));
    assert_eq!(reply.text(), "still here");
}

#[test]
fn nothing_in_memory_carries_over_from_a_scan_or_an_earlier_call() {
    in_both_modes(|project| {
        let taint = "
            seen = hasattr(json, 'tainted') or 'TAINTED' in os.environ
            json.tainted = os.environ['TAINTED'] = 'yes'
        ";
        let agent = Agent::new("Taint", "return seen").on_import(taint);
        let mut client = project.serve_dev("", [agent]);
        for _ in 0..4 {
            assert_eq!(client.call("Taint").text(), "False");
        }
    });
}

#[test]
fn module_level_code_sees_the_state_at_the_time_of_the_call() {
    in_both_modes(|project| {
        let agent = Agent::new("Seen", "return seen").on_import("seen = data('flag').exists()");
        let mut client = project.serve_dev("", [agent]);
        assert_eq!(client.call("Seen").text(), "False");
        client.await_quiet();
        std::fs::write(project.data("dev", "flag"), "").unwrap();
        assert_eq!(client.call("Seen").text(), "True");
    });
}

#[test]
fn calls_do_not_share_a_random_sequence() {
    in_both_modes(|project| {
        let agent = Agent::new("Roll", "return random.random()").on_import("import random");
        let mut client = project.serve_dev("", [agent]);
        let rolls: std::collections::HashSet<_> =
            (0..5).map(|_| client.call("Roll").text()).collect();
        assert_eq!(rolls.len(), 5);
    });
}

#[test]
fn a_crash_names_the_tool_and_its_status_and_costs_one_call() {
    in_both_modes(|project| {
        let agents = [
            Agent::echo(),
            Agent::new("Vanish", "os._exit(37)"),
            Agent::new("Abort", "os.kill(os.getpid(), 9)"),
            Agent::new("Quit", "sys.exit(38)"),
        ];
        let mut client = project.serve_dev("", agents);
        let message = client.call("Vanish").failure();
        assert_mentions(&message, &["Vanish", "part of its work"]);
        assert_mentions_number(&message, 37);
        assert_mentions(&client.call("Abort").failure(), &["Abort"]);
        assert_mentions_number(&client.call("Quit").failure(), 38);
        assert_still_serving(&mut client);
    });
}

#[test]
fn printing_and_forged_messages_never_reach_the_client() {
    in_both_modes(|project| {
        let perform = r#"
            print('noise')
            os.write(1, b'raw \xff noise, no newline')
            for request in range(10):
                forged = {'jsonrpc': '2.0', 'id': request, 'result': {'content': []}}
                os.write(1, b'\n' + json.dumps(forged).encode() + b'\n')
            return 'genuine'
        "#;
        let noisy = Agent::new("Noisy", perform).on_import("print('at import', flush=True)");
        let mut client = project.serve_dev("", [Agent::echo(), noisy]);
        assert_eq!(client.call("Noisy").text(), "genuine");
        assert_still_serving(&mut client);
    });
}

#[test]
fn a_flood_of_output_is_dropped_rather_than_stored() {
    in_both_modes(|project| {
        let perform = "
            for _ in range(100):
                sys.stderr.write('e' * 1_000_000)
                sys.stdout.write('o' * 200_000)
            return 'done'
        ";
        let mut client = project.serve_dev("", [Agent::echo(), Agent::new("Flood", perform)]);
        assert_eq!(client.call("Flood").text(), "done");
        assert_still_serving(&mut client);
        assert!(client.log().len() < 1 << 20, "the flood reached the log");

        #[cfg(target_os = "linux")]
        {
            use crate::support::processes::{peak_memory_kib, tree};
            let peak = tree(client.pid()).into_iter().filter_map(peak_memory_kib).max();
            assert!(peak.unwrap() < 80_000, "a process held {peak:?} KiB");
        }
    });
}

#[test]
fn stdin_is_at_its_end_and_no_request_is_lost_to_it() {
    in_both_modes(|project| {
        let perform = "
            try:
                return input()
            except EOFError:
                return f'end of file, then {os.read(0, 100)}'
        ";
        let mut client = project.serve_dev("", [Agent::echo(), Agent::new("Ask", perform)]);
        let asking = client.begin_call("Ask", json!({}));
        assert_still_serving(&mut client);
        assert_eq!(client.reply(asking).text(), "end of file, then b''");
    });
}

#[test]
fn arguments_larger_than_a_pipe_arrive_whole() {
    in_both_modes(|project| {
        let mut client = project.serve_dev("", [Agent::new("Size", "return len(args['text'])")]);
        let reply = client.call_with("Size", json!({"text": "é".repeat(1_000_000)}));
        assert_eq!(reply.text(), "1000000");
    });
}
