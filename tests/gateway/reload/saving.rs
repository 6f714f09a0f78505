//! Agents and the config take effect as they are saved.

use std::fs;

use crate::support::{Agent, Project, eventually, in_both_eras, in_both_modes};

#[test]
fn each_save_gives_exactly_one_list_changed() {
    in_both_eras(|project| {
        let mut client = project.serve_dev("", [Agent::echo()]);
        client.watch_list();

        project.agent("agents", Agent::named("New"));
        assert_eq!(client.awaited_list_changes(), 1, "after adding a file");
        assert_eq!(client.call("New").text(), "New");

        let described = |text| Agent::named("New").metadata(&format!("'description': '{text}'"));
        project.replace("agents/new_agent.py", &described("renamed over").source());
        assert_eq!(client.awaited_list_changes(), 1, "after a save by rename");
        assert_eq!(client.tool("New")["description"], "renamed over");

        project.agent("agents", described("overwritten"));
        assert_eq!(client.awaited_list_changes(), 1, "after a save in place");
        assert_eq!(client.tool("New")["description"], "overwritten");

        fs::remove_file(project.path("agents/new_agent.py")).unwrap();
        assert_eq!(client.awaited_list_changes(), 1, "after deleting a file");
        client.call("New").assert_unknown_tool("New");
    });
}

#[test]
fn only_a_caller_whose_own_list_changed_is_told() {
    in_both_eras(|project| {
        project.agent("agents", Agent::new("Read", "return 'old'"));
        project.dev_role("[roles.reviewer]\nextends = 'dev'\ndeny = ['Deploy']");
        let (mut dev, mut reviewer) = (project.serve("dev"), project.serve("reviewer"));
        dev.list();
        reviewer.watch_list();

        project.agent("agents", Agent::named("Deploy"));
        project.agent("agents", Agent::new("Read", "return 'new'"));
        dev.await_names(&["Deploy", "Read"]);
        eventually("the edit runs", || reviewer.call("Read").text() == "new");
        assert_eq!(reviewer.list_changes(), 0);

        project.dev_role("[roles.reviewer]\nextends = 'dev'");
        assert_eq!(reviewer.awaited_list_changes(), 1);
        assert_eq!(reviewer.names(), ["Deploy", "Read"]);
    });
}

#[test]
#[cfg_attr(windows, ignore = "needs a file's time of change")]
fn an_edit_that_keeps_the_size_and_time_of_a_file_still_runs() {
    in_both_modes(|project| {
        let mut client = project.serve_dev("", [Agent::new("Say", "return 'one'")]);
        assert_eq!(client.call("Say").text(), "one");
        let path = project.path("agents/say_agent.py");
        let modified = fs::metadata(&path).unwrap().modified().unwrap();
        project.agent("agents", Agent::new("Say", "return 'two'"));
        let file = fs::File::options().append(true).open(path).unwrap();
        file.set_modified(modified).unwrap();
        eventually("the edit runs", || client.call("Say").text() == "two");
    });
}

#[test]
fn editing_a_sibling_changes_the_next_call() {
    in_both_modes(|project| {
        project.write("agents/words.py", "WORD = 'one'");
        let agent = Agent::new("Say", "return words.WORD").on_import("import words");
        let mut client = project.serve_dev("", [agent]);
        assert_eq!(client.call("Say").text(), "one");
        project.write("agents/words.py", "WORD = 'two'");
        assert_eq!(client.call("Say").text(), "two");
    });
}

#[test]
fn a_broken_agent_drops_out_until_it_is_mended() {
    let project = Project::new();
    let mut client = project.serve_dev("", [Agent::echo(), Agent::named("Frail")]);
    assert_eq!(client.names(), ["Echo", "Frail"]);
    project.write("agents/frail_agent.py", "def (");
    client.await_names(&["Echo"]);
    client.await_log(&["frail_agent.py"]);
    project.agent("agents", Agent::named("Frail"));
    client.await_names(&["Echo", "Frail"]);
}

#[test]
fn a_broken_config_keeps_the_last_good_one_and_says_why() {
    let project = Project::new();
    let agents = [Agent::named("Deploy"), Agent::named("Read")];
    let mut client = project.serve_dev("deny = ['Deploy']", agents);
    assert_eq!(client.names(), ["Read"]);

    project.dev_role("deyn = ['Deploy']");
    client.await_log(&["rappmcp.toml:3", "deyn"]);
    assert_eq!(client.call("Read").text(), "Read");
    client.call("Deploy").assert_unknown_tool("Deploy");
    project.agent("agents", Agent::named("Test"));
    client.await_names(&["Read", "Test"]);

    project.dev_role("");
    client.await_names(&["Deploy", "Read", "Test"]);
}

#[test]
fn a_role_removed_from_the_config_loses_its_tools_and_gains_no_others() {
    let project = Project::new();
    let agents = [Agent::named("Deploy"), Agent::named("Read")];
    let mut client = project.serve_dev("deny = ['Deploy']", agents);
    assert_eq!(client.names(), ["Read"]);
    project.config("default_role = 'admin'\n[roles.admin]\nfolders = ['agents']");
    eventually("the call is refused", || client.call("Read").0.get("error").is_some());
    assert!(client.call("Deploy").0.get("error").is_some());
}

#[test]
fn a_folder_added_to_the_config_is_served_and_watched() {
    let project = Project::new();
    let mut client = project.serve_dev("", [Agent::echo()]);
    assert_eq!(client.names(), ["Echo"]);
    project.agent("../more", Agent::named("First"));
    project.config("[roles.dev]\nfolders = ['agents', '../more']");
    client.await_names(&["Echo", "First"]);
    project.agent("../more", Agent::named("Second"));
    client.await_names(&["Echo", "First", "Second"]);
}

#[test]
fn changed_variables_reach_later_calls() {
    in_both_modes(|project| {
        project.write("../secrets/keys.env", "KEY=old");
        let settings = "env_file = '../secrets/keys.env'";
        let mut client = project.serve_dev(settings, [Agent::environment()]);
        let mut seen = |name: &str| client.call("Env").structured()[name].clone();
        assert_eq!(seen("KEY"), "old");

        project.replace("../secrets/keys.env", "KEY=new");
        eventually("the env file reloads", || seen("KEY") == "new");
        project.dev_role("env = { REGION = 'eu' }");
        eventually("the config reloads", || seen("REGION") == "eu");
        assert!(seen("KEY").is_null());
    });
}

#[test]
fn a_running_call_survives_a_reload() {
    in_both_modes(|project| {
        let perform = "
            data('started').touch()
            while not data('release').exists():
                time.sleep(0.01)
            return 'finished'
        ";
        let mut client = project.serve_dev("", [Agent::new("Work", perform)]);
        let running = client.begin_call("Work", serde_json::json!({}));
        eventually("the call runs", || project.data("dev", "started").exists());
        project.dev_role("env = { CHANGED = 'yes' }\ndeny = ['Work']");
        client.await_names(&[]);
        fs::write(project.data("dev", "release"), "").unwrap();
        assert_eq!(client.reply(running).text(), "finished");
    });
}

#[test]
fn drop_in_mode_follows_new_subfolders_and_a_recreated_folder() {
    let project = Project::new();
    project.agent("agents", Agent::echo());
    let mut client = project.connect(&["serve", "agents", "--recursive"]);
    assert_eq!(client.names(), ["Echo"]);
    project.agent("agents/later", Agent::named("Nested"));
    client.await_names(&["Echo", "Nested"]);

    fs::remove_dir_all(project.path("agents")).unwrap();
    client.await_names(&[]);
    project.agent("agents", Agent::named("Reborn"));
    client.await_names(&["Reborn"]);
}

#[cfg(unix)]
#[test]
fn repointing_a_symlinked_folder_serves_the_new_target() {
    use std::os::unix::fs::symlink;
    let project = Project::new();
    project.agent("v1", Agent::named("Old"));
    project.agent("v2", Agent::named("New"));
    symlink("v1", project.path("agents")).unwrap();
    let mut client = project.serve_dev("", []);
    assert_eq!(client.names(), ["Old"]);
    symlink("v2", project.path("next")).unwrap();
    fs::rename(project.path("next"), project.path("agents")).unwrap();
    client.await_names(&["New"]);
    assert_eq!(client.call("New").text(), "New");
}

#[cfg(target_os = "linux")]
#[test]
fn sighup_does_not_end_the_gateway() {
    let project = Project::new();
    let mut client = project.serve_dev("", [Agent::echo(), Agent::named("Ping")]);
    assert_eq!(client.names(), ["Echo", "Ping"]);
    project.dev_role("deny = ['Echo']");
    crate::support::processes::signal(client.pid(), nix::sys::signal::SIGHUP);
    client.await_names(&["Ping"]);
}
