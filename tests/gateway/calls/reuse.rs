//! `reuse`: a worker that is kept for its caller's later calls.

use serde_json::{Value, json};

use crate::support::tenants::{self, two_tenants};
use crate::support::{Agent, Client, Era, Project, assert_mentions, eventually, in_both_modes};

const FOLDER: &str = "folders = [{ path = 'agents', reuse = true }]";

/// Runs its `code` argument, then answers with how many calls its module has seen.
fn counter() -> Agent {
    let perform = "
        calls.append(1)
        scope = dict(globals(), self=self, value=None)
        exec(args.get('code', ''), scope)
        return {'calls': len(calls), 'pid': os.getpid(), 'value': scope['value']}";
    Agent::new("Count", perform).on_import("calls = []")
}

fn serve(project: &Project, settings: &str) -> Client {
    project.agent("agents", counter());
    project.config(&format!("[roles.dev]\n{FOLDER}\n{settings}"));
    project.serve("dev")
}

fn run(client: &mut Client, code: &str) -> Value {
    client.call_with("Count", json!({ "code": code })).structured()
}

#[test]
fn its_module_its_agent_and_its_event_loop_last_and_an_exception_costs_none_of_them() {
    in_both_modes(|project| {
        let tools = "
            import asyncio
            loops = set()
            async def spin():
                loops.add(asyncio.get_running_loop())
                return len(loops)
            TOOLS = {'spin': spin}";
        project.write("agents/tools.py", tools);
        let mut client = serve(&project, "");
        assert_eq!(run(&mut client, "self.model = 'loaded'")["calls"], 1);
        assert_mentions(
            &client.call_with("Count", json!({ "code": "1 / 0" })).failure(),
            &["zero"],
        );
        let third = run(&mut client, "value = self.model");
        assert_eq!((&third["calls"], &third["value"]), (&json!(3), &json!("loaded")));
        assert_eq!([(); 3].map(|()| client.call("spin").text()), ["1"; 3]);

        project.dev_role("");
        let mut fresh = project.serve("dev");
        assert_eq!([(); 2].map(|()| run(&mut fresh, "")["calls"].clone()), [1, 1]);
    });
}

#[test]
fn a_timeout_a_cancellation_a_crash_and_a_death_between_calls_each_replace_it() {
    in_both_modes(|project| {
        let mut client = serve(&project, "timeouts = { Count = 4 }");
        let warm = |client: &mut Client| {
            assert_eq!(run(client, "")["calls"], 1);
            assert_eq!(run(client, "")["calls"], 2);
        };
        for (code, why) in [
            ("time.sleep(60)", "timed out"),
            ("os._exit(3)", "without an answer"),
            ("sys.exit(3)", "without an answer"),
        ] {
            warm(&mut client);
            assert_mentions(&client.call_with("Count", json!({ "code": code })).failure(), &[why]);
        }
        warm(&mut client);
        let id =
            client.begin_call("Count", json!({ "code": "data('began').touch(); time.sleep(60)" }));
        eventually("the call begins", || project.data("dev", "began").exists());
        client.cancel(id);
        warm(&mut client);
        #[cfg(target_os = "linux")]
        {
            use crate::support::processes::{is_running, signal};
            let pid = run(&mut client, "")["pid"].as_u64().unwrap() as u32;
            signal(pid, nix::sys::signal::Signal::SIGKILL);
            eventually("it dies", || !is_running(pid));
            warm(&mut client);
        }
    });
}

#[test]
fn the_next_call_after_an_edit_runs_the_new_code_once_the_old_worker_has_saved_its_data() {
    in_both_modes(|project| {
        project.write("agents/helper.py", "VERSION = 1");
        let mut client = serve(&project, "");
        let ask = "import helper; value = helper.VERSION";
        assert_eq!(run(&mut client, ask)["value"], 1);
        run(
            &mut client,
            "import atexit; atexit.register(lambda: time.sleep(0.2) or data('saved').touch())",
        );
        project.write("agents/helper.py", "VERSION = 22");
        let after = run(&mut client, &format!("{ask}, data('saved').exists()"));
        assert_eq!((&after["calls"], &after["value"]), (&json!(1), &json!([22, true])));

        run(&mut client, "self.log = open(data('log'), 'w'); self.log.write('whole')");
        project.agent("agents", counter().metadata("'read_only': True"));
        let after = run(&mut client, "value = data('log').read_text()");
        assert_eq!((&after["calls"], &after["value"]), (&json!(1), &json!("whole")));
    });
}

#[test]
fn a_folder_whose_name_ends_in_packages_is_not_taken_for_installed() {
    let project = Project::new();
    project.agent("my-packages", counter());
    project.write("my-packages/helper.py", "VERSION = 1");
    project.config(&format!("[roles.dev]\n{}", FOLDER.replace("agents", "my-packages")));
    let (mut client, ask) = (project.serve("dev"), "import helper; value = helper.VERSION");
    assert_eq!(run(&mut client, ask)["value"], 1);
    project.write("my-packages/helper.py", "VERSION = 22");
    assert_eq!(run(&mut client, ask)["value"], 22);
}

#[test]
fn a_module_that_failed_to_load_is_tried_afresh() {
    let project = Project::new();
    let top = "calls = []\nif data('broken').exists(): raise OSError('not yet')";
    project.agent("agents", counter().on_import(top));
    project.config(&format!("[roles.dev]\n{FOLDER}"));
    let mut client = project.serve("dev");
    assert_eq!(client.names(), ["Count"]);
    std::fs::write(project.data("dev", "broken"), "").unwrap();
    assert_mentions(&client.call("Count").failure(), &["not yet"]);
    std::fs::remove_file(project.data("dev", "broken")).unwrap();
    assert_eq!(run(&mut client, "")["calls"], 1);
}

#[test]
fn calls_that_overlap_each_get_a_worker() {
    in_both_modes(|project| {
        let mut client = serve(&project, "");
        let wait = "data('waiting').touch()\nwhile not data('go').exists(): time.sleep(0.01)";
        let slow = client.begin_call("Count", json!({ "code": wait }));
        eventually("the first begins", || project.data("dev", "waiting").exists());
        let quick = run(&mut client, "data('go').touch()");
        assert_ne!(client.reply(slow).structured()["pid"], quick["pid"]);
    });
}

#[test]
fn it_never_serves_two_tenants_roles_subjects_or_worktrees_and_sees_each_calls_variables() {
    let project = two_tenants();
    project.agent("agents", counter());
    project.write("srv/acme/other/notes.txt", "");
    let config = tenants::config(&Default::default());
    project.config(
        &config.replace("folders = ['agents'", "folders = [{ path = 'agents', reuse = true }"),
    );
    let gateway = project.serve_http(&[]);
    let other = project.path("srv/acme/other");
    let client = |tenant, role, subject, more: &[&str]| {
        let who = ["--tenant", tenant, "--role", role, "--subject", subject];
        gateway.connect(Era::Modern, &project.issue(&[&who[..], more].concat()))
    };
    let callers = [
        client("acme", "dev", "one", &[]),
        client("globex", "dev", "one", &[]),
        client("acme", "ops", "one", &[]),
        client("acme", "dev", "two", &[]),
        client("acme", "dev", "one", &["--worktree", other.to_str().unwrap()]),
    ];
    for round in 1..=2 {
        callers.iter().for_each(|it| assert_eq!(it.call("Count").structured()["calls"], round));
    }
    let task = json!({ "code": "value = [len(calls), os.getenv('SA_TASK_ID')]" });
    let on_task = client("acme", "dev", "one", &["--task-id", "t-1"]);
    assert_eq!(on_task.call_with("Count", task.clone()).structured()["value"], json!([3, "t-1"]));
    assert_eq!(callers[0].call_with("Count", task).structured()["value"], json!([4, null]));
}

#[cfg(target_os = "linux")]
#[test]
fn it_is_confined_and_is_replaced_when_a_hidden_file_appears_or_the_role_changes() {
    use crate::support::processes::is_running;

    in_both_modes(|project| {
        project.write_bytes("app/code", "open");
        let mut client = serve(&project, "hide = ['.env']");
        let read = |file| json!({ "code": format!("value = open('{file}').read()") });
        assert_eq!(client.call_with("Count", read("app/code")).structured()["value"], "open");
        let write = json!({ "code": "open('app/code', 'w')" });
        assert_mentions(&client.call_with("Count", write).failure(), &["Permission denied"]);
        let first = run(&mut client, "");
        assert_eq!(first["calls"], 3);
        project.write_bytes("app/.env", "closed");
        assert_mentions(
            &client.call_with("Count", read("app/.env")).failure(),
            &["Permission denied"],
        );
        eventually("the first has gone", || !is_running(first["pid"].as_u64().unwrap() as u32));

        let second = run(&mut client, "")["pid"].as_u64().unwrap() as u32;
        project.config(&format!("[roles.dev]\n{FOLDER}\nhide = ['.env']\nnetwork = false"));
        eventually("the second has gone, with no call", || !is_running(second));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn its_children_last_as_long_as_it_does_and_it_saves_its_data_when_the_gateway_stops() {
    use crate::support::processes::is_running;

    in_both_modes(|project| {
        let mut client = serve(&project, "");
        let start = "import subprocess; self.child = subprocess.Popen(['sleep', '600']); value = self.child.pid";
        let child = run(&mut client, start)["value"].as_u64().unwrap() as u32;
        let log =
            "self.log = open(data('log'), 'w'); self.log.write('whole'); value = self.child.poll()";
        assert_eq!(run(&mut client, log)["value"], Value::Null);
        let pool = "import concurrent.futures as f; self.pool = f.ProcessPoolExecutor(1); self.pool.submit(os.getpid).result()";
        run(&mut client, &format!("import atexit; atexit.register(data('exited').touch); {pool}"));
        client.close_stdin();
        assert_eq!(client.exit_code(), Some(0));
        assert!(!is_running(child) && project.data("dev", "exited").exists());
        assert_eq!(std::fs::read_to_string(project.data("dev", "log")).unwrap(), "whole");
    });
}

#[test]
fn access_and_explain_show_it() {
    let project = Project::new();
    project.agent("agents", counter());
    project.dev_role("");
    let config = ["--config", "rappmcp.toml"];
    let explain = || project.run(&[&["explain", "Count", "--role", "dev"], &config[..]].concat());
    assert!(!explain().success().contains("kept"));
    project.write(
        "before.json",
        project.run(&[&["access", "--json"], &config[..]].concat()).success(),
    );
    project.config(&format!("[roles.dev]\n{FOLDER}"));
    assert_mentions(explain().success(), &["a worker that is kept for this subject"]);
    let diff = project.run(&[&["access", "--diff", "before.json"], &config[..]].concat());
    assert_mentions(&diff.printed(), &["kept workers for"]);
}

#[cfg(target_os = "linux")]
#[test]
fn an_answer_that_is_slow_to_go_out_is_not_told_what_its_workers_next_call_was_refused() {
    let project = Project::new();
    let mut client = serve(&project, "network = ['self']\nmax_output = '16MiB'");
    let done = project.data("dev", "done");
    let large = "value = [0] * 200_000\ndata('done').write_text(str(os.getpid()))";
    let refused = "import socket\nsocket.socket().connect_ex(('127.0.0.1', 9))";
    let mut pause = std::time::Duration::ZERO;
    eventually("one worker takes both", || {
        let first = client.begin_call("Count", json!({ "code": large }));
        eventually("it ends", || std::fs::read(&done).is_ok_and(|it| !it.is_empty()));
        pause += std::time::Duration::from_millis(100);
        std::thread::sleep(pause);
        let second = client.call_with("Count", json!({ "code": refused }));
        let first = client.reply(first);
        assert_mentions(&second.result().to_string(), &["refused 127.0.0.1:9"]);
        assert!(!first.result().to_string().contains("refused"));
        std::fs::remove_file(&done).unwrap();
        first.structured()["pid"] == second.result()["structuredContent"]["pid"]
    });
}
