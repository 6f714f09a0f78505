//! What a command is given, how it ends, and what is recorded of it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use nix::sys::signal::Signal;
use serde_json::json;

use super::{command, configure, project_with, shell};
use crate::support::processes::{is_running, signal};
use crate::support::tenants::trail;
use crate::support::{Agent, Project, Run, assert_mentions, assert_omits, eventually, python};

/// Starts `script`, which prints a pid first.
fn start(project: &Project, script: &str) -> (Child, u32) {
    let mut run = command(project, &[], &["sh", "-c", script]);
    let mut child = run.stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    (child, line.parse().unwrap())
}

#[test]
fn a_command_has_its_roles_files_and_variables_and_no_more() {
    let project = project_with("hide = ['.env']\nenv.REGION = 'eu'").with_env("MINE", "private");
    project.write("code.txt", "the code");
    project.write(".env", "KEY=canary-1234");
    project.write("../home/notes", "canary-5678");
    let seen = shell(&project, "cat code.txt; echo $REGION $SA_ROLE [$MINE]; echo ok > $HOME/own");
    assert_eq!(seen.success(), "the code\neu dev []\n");
    for script in ["cat .env", "cat ../home/notes", "echo > code.txt", "chmod 600 code.txt"] {
        let refused = shell(&project, script);
        assert_ne!(refused.code, Some(0), "{script}");
        assert_omits(&refused.printed(), &["canary"]);
    }
    configure(&project, "level = 'read-write'");
    shell(&project, "echo new > code.txt && chmod 600 code.txt").success();
    assert_eq!(project.read("code.txt"), "new\n");
}

#[test]
fn the_stock_roles_need_no_config() {
    let project = Project::new();
    let write = |role| project.run(&["run", "--role", role, "--", "touch", "made"]);
    assert_mentions(&write("reviewer").refusal(), &["Permission denied"]);
    write("implementor").success();
    assert_eq!(project.run(&["run", "--", "printenv", "SA_ROLE"]).success(), "auditor\n");
}

#[test]
fn streams_arguments_and_the_exit_status_pass_unchanged() {
    let project = project_with("");
    let script = "cat /dev/stdin; printf '%s|' \"$@\" >/dev/stderr; exit 42";
    let mut run = command(&project, &[], &["sh", "-c", script, "sh", "--role", "a b", "", "$HOME"]);
    let errors = std::fs::File::create(project.path("../errors")).unwrap();
    let mut child =
        run.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"\xff\0bytes").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*output.stdout), (Some(42), &b"\xff\0bytes"[..]));
    assert_eq!(project.read("../errors"), "--role|a b||$HOME|");

    let killed = command(&project, &[], &["sh", "-c", "kill -TERM $$"]).status().unwrap();
    assert_eq!(killed.signal(), Some(Signal::SIGTERM as i32));
    let (mut endless, _) = start(&project, "yes 1");
    drop(endless.stdout.take());
    assert!(!endless.wait().unwrap().success());
}

#[test]
fn it_starts_where_the_user_is_within_the_worktree() {
    let project = project_with("");
    project.write("deep/file", "");
    let mut run = project.rappmcp(&["run", "--config", "../rappmcp.toml", "--role", "dev", "ls"]);
    run.current_dir(project.path("deep")).env("SA_WORKTREE", project.path(""));
    assert_eq!(Run::of(&mut run).success(), "file\n");
}

#[test]
fn a_command_that_cannot_start_exits_as_in_a_shell() {
    let project = project_with("");
    project.write("plain", "");
    std::fs::copy("/bin/true", project.path("../home/closed")).unwrap();
    for (program, code, fix) in [
        ("absent", 127, "`path`"),
        ("./plain", 126, "executable"),
        ("../home/closed", 126, "`read`"),
    ] {
        let run = Run::of(&mut command(&project, &[], &[program]));
        assert_eq!(run.code, Some(code), "{run:?}");
        assert_mentions(&run.stderr, &[program, fix]);
    }
    project.config("version = 2\n[roles.dev]");
    Run::of(&mut command(&project, &[], &["../home/closed"])).success();
}

#[test]
fn an_unusable_config_is_all_that_is_said() {
    let run = shell(&project_with("level = 1"), "true");
    assert_mentions(run.usage_error(), &["rappmcp.toml:4"]);
    assert!(run.stderr.trim_end().ends_with('^'), "{}", run.stderr);
}

#[test]
fn tmux_is_pointed_at_the_roles_own_folder_unless_the_role_says_otherwise() {
    let script = r#"test "$TMUX_TMPDIR" = "$TMPDIR" && echo own || echo "$TMUX_TMPDIR""#;
    assert_eq!(shell(&project_with(""), script).success(), "own\n");
    assert_eq!(shell(&project_with("env.TMUX_TMPDIR = '/x'"), script).success(), "/x\n");
}

#[test]
fn only_the_flag_sets_a_deadline() {
    let project = project_with("timeout = 0.05").with_env("RAPPMCP_TIMEOUT", "0.05");
    shell(&project, "sleep 0.3").success();
    let run = Run::of(&mut command(&project, &["--timeout", "0.2"], &["sleep", "600"]));
    assert_eq!(run.code, Some(124));
    assert_mentions(&run.stderr, &["sleep timed out after 0.2 s"]);
    assert_eq!(trail(&project).pop().unwrap()["outcome"], "timeout");
}

#[test]
fn no_process_is_left_however_it_ends() {
    let project = project_with("background = true");
    let daemon = "setsid sh -c 'echo $$; exec sleep 600' &";
    let (mut exits, left) = start(&project, &format!("{daemon} sleep 0.5"));
    assert!(exits.wait().unwrap().success() && !is_running(left));

    for by in [Signal::SIGTERM, Signal::SIGKILL] {
        let (mut gateway, left) = start(&project, &format!("{daemon} wait"));
        signal(gateway.id(), by);
        assert_eq!(gateway.wait().unwrap().signal(), Some(by as i32));
        eventually("the daemon is gone", || !is_running(left));
    }
    let (mut gateway, left) = start(&project, &format!("{daemon} wait"));
    signal(crate::support::processes::tree(gateway.id())[1], Signal::SIGKILL);
    assert_eq!(gateway.wait().unwrap().code(), Some(137));
    assert!(!is_running(left));
}

#[test]
fn a_signal_to_the_gateway_reaches_the_command() {
    let project = project_with("");
    let (mut gateway, _) = start(&project, "trap 'exit 7' TERM; echo $$; sleep 600 & wait");
    signal(gateway.id(), Signal::SIGTERM);
    assert_eq!(gateway.wait().unwrap().code(), Some(7));
}

#[test]
fn a_run_is_audited_with_its_hosts_and_holds_only_a_stand_in() {
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [listed, other] = listeners.each_ref().map(|it| it.local_addr().unwrap().port());
    let settings = format!("secrets.TOKEN.hosts = ['127.0.0.1:{listed}']");
    let project = project_with(&settings).with_env("TOKEN", "real-key-canary");
    let code = format!(
        "import os, socket, sys; print(os.environ['TOKEN'])\n\
         one = socket.create_connection(('127.0.0.1', {listed}))\n\
         sys.exit(3 if socket.socket().connect_ex(('127.0.0.1', {other})) else 0)"
    );
    let run = Run::of(&mut command(&project, &[], &[python(), "-c", &code]));
    assert_eq!(run.code, Some(3), "{run:?}");
    assert!(run.stdout.starts_with("rappmcp_standin_"), "{run:?}");
    assert_mentions(&run.stderr, &[&format!("refused 127.0.0.1:{other}"), "network = ["]);
    let [start, end] = &trail(&project)[..] else { panic!() };
    assert_eq!((&start["event"], &start["tool"]), (&json!("start"), &json!("run")));
    assert_eq!(start["arguments"]["command"], json!([python(), "-c", code]));
    assert_eq!((&end["outcome"], &end["reason"]), (&json!("error"), &json!("exit status: 3")));
    assert_eq!(end["blocked"], json!([format!("127.0.0.1:{other}")]));
}

#[test]
fn a_token_for_some_tools_runs_no_command() {
    let project = Project::new();
    project.keygen();
    project.config(&format!("{}[roles.dev]", crate::support::http::AUTH));
    let run = |more: &[&str]| {
        let token = project.issue(&[&["--role", "dev"], more].concat());
        Run::of(command(&project, &[], &["true"]).env("RAPPMCP_TOKEN", token))
    };
    run(&[]).success();
    let refused = run(&["--tools", "read_file"]);
    assert_eq!(refused.code, Some(126));
    assert_mentions(&refused.stderr, &["only some tools"]);
}

#[test]
fn a_gateway_inside_gains_nothing_and_says_what_it_lacks() {
    let project = project_with("");
    project.agent("agents", Agent::new("Touch", "open(args['path'], 'w').close()\nreturn 'made'"));
    let roles = "[roles.free]\nfolders = ['agents']\nlevel = 'everything'\n\
                 [roles.web]\nfolders = ['agents']\nnetwork = ['example.com']";
    project.write("inner.toml", roles);
    let inner = |role: &str, words: &str| {
        let flags = format!("--config inner.toml --python {} --role {role}", python());
        shell(&project, &format!("{} {words} {flags}", env!("CARGO_BIN_EXE_rappmcp")))
    };
    for role in ["free", "web"] {
        assert_mentions(&inner(role, r#"call Touch '{"path": "x"}'"#).refusal(), &["denied"]);
        let own = r#"call Touch "{\"path\": \"/dev/null\"}""#;
        assert_eq!(inner(role, own).success(), "made\n");
    }
    assert_mentions(
        inner("web", "tools").success(),
        &["no network", "inside another sandbox", "/proc/self"],
    );
    configure(&project, "read = ['/proc/self']");
    assert_omits(inner("web", "tools").success(), &["/proc/self"]);
}

#[test]
fn a_hidden_file_that_the_command_can_read_is_warned_of() {
    let warning = "can read";
    for (settings, is_exposed) in
        [("", false), ("level = 'read-write'", true), ("write = ['{worktree}/out']", true)]
    {
        let project = project_with(&format!("hide = ['.env']\n{settings}"));
        assert!(!shell(&project, "true").stderr.contains(warning));
        project.write("out/.env", "text");
        let run = shell(&project, "cat out/.env");
        assert_eq!(
            (run.stdout == "text\n", run.stderr.contains(warning)),
            (is_exposed, is_exposed)
        );
    }
}
