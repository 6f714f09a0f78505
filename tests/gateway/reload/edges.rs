//! Changes that arrive at awkward moments, and env files as people write them.

use crate::support::{Agent, Project, eventually, in_both_modes};

#[test]
fn a_call_that_waited_for_a_slot_is_decided_again() {
    let project = Project::new();
    let hold = "data('held').touch()\nwhile not data('go').exists(): time.sleep(0.01)";
    for agent in [Agent::new("Hold", hold), Agent::marking("Kept"), Agent::marking("Revoked")] {
        project.agent("agents", agent);
    }
    let config = "concurrency = 1\n[roles.dev]\nfolders = ['agents']";
    project.config(config);
    let mut client = project.serve("dev");
    let mut begin = |name| client.begin_call(name, serde_json::json!({}));
    begin("Hold");
    eventually("the slot is taken", || project.data("dev", "held").exists());
    let (kept, revoked) = (begin("Kept"), begin("Revoked"));
    client.list();

    project.config(&format!("{config}\ndeny = ['Revoked']"));
    client.await_names(&["Hold", "Kept"]);
    std::fs::write(project.data("dev", "go"), "").unwrap();
    assert_eq!(client.reply(kept).text(), "Kept");
    client.reply(revoked).assert_unknown_tool("Revoked");
    assert!(!project.data("dev", "Revoked.ran").exists());
}

#[test]
fn a_reload_that_names_a_missing_interpreter_changes_nothing() {
    let project = Project::new();
    let mut client = project.serve_dev("", [Agent::named("Stays")]);
    client.list();
    project.config("[roles.dev]\nfolders = [{ path = 'agents', python = 'no-such-python' }]");
    client.await_log(&["no-such-python"]);
    assert_eq!(client.call("Stays").text(), "Stays");
    project.config("[roles.other]\nfolders = ['agents']");
    client.await_log(&["no longer has the role dev"]);
}

#[test]
fn an_env_file_expands_nothing() {
    let project = Project::new().with_env("SECRET", "hunter2");
    project.write_bytes("keys.env", "\u{feff}A=pa$SECRET # why\r\nB=\"${SECRET}\\n$A\"\r\n");
    let mut client = project.serve_dev("env_file = 'keys.env'", [Agent::environment()]);
    let seen = client.call("Env").structured();
    assert_eq!(seen["A"], "pa$SECRET");
    assert_eq!(seen["B"], "${SECRET}\n$A");
}

#[test]
fn a_background_helper_can_print_after_the_gateway_has_gone() {
    in_both_modes(|project| {
        project.write(
            "helper.py",
            "
            import os, time
            for _ in range(4000):
                if os.path.exists('go'):
                    print('still here', flush=True)
                    open('printed', 'w').close()
                    break
                time.sleep(0.01)",
        );
        let perform = "import subprocess\nsubprocess.Popen([sys.executable, 'helper.py'])";
        project.agent("agents", Agent::new("Start", perform));
        let mut client = project.connect(&["serve", "agents"]);
        client.call("Start").text();
        client.close_stdin();
        assert_eq!(client.exit_code(), Some(0));
        project.write("go", "");
        eventually("the helper prints", || project.path("printed").exists());
    });
}

#[test]
fn settings_that_only_moved_in_the_file_cause_no_new_scan() {
    let project = Project::new();
    let counted =
        Agent::named("Counted").on_import("with data('loads').open('a') as f: f.write('x')");
    let mut client = project.serve_dev("", [counted, Agent::named("Gone")]);
    client.await_names(&["Counted", "Gone"]);
    let loads = || std::fs::read_to_string(project.data("dev", "loads")).unwrap();

    project.config("# Moved down.\n[roles.dev]\ndeny = ['Gone']\nfolders = ['agents']");
    client.await_names(&["Counted"]);
    // The call loads the file once more, and a scan would have come before it.
    client.call("Counted").text();
    assert_eq!(loads(), "xx");
    project.dev_role("env = { CHANGED = 'yes' }");
    eventually("a real change does", || loads() == "xxx");
}
