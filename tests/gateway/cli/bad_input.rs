//! A mistake gets one clear message and exit 2; a harmless oddity just works.

use serde_json::json;

use crate::support::{Agent, Project, Run, assert_mentions, python};

const SERVE: [&str; 5] = ["serve", "--config", "rappmcp.toml", "--role", "dev"];

fn project_with_echo() -> Project {
    let project = Project::new();
    project.agent("agents", Agent::echo());
    project.dev_role("");
    project
}

#[track_caller]
fn assert_points_at(message: &str, line: u32, facts: &[&str]) {
    let place = regex::Regex::new(&format!(r"rappmcp\.toml(:|,? line ){line}\b")).unwrap();
    assert!(place.is_match(message), "line {line} is not in:\n{message}");
    assert_mentions(message, facts);
}

#[test]
fn a_bad_role_setting_is_reported_with_its_line_and_the_mended_one_loads() {
    let project = project_with_echo();
    project.write("present.env", "A=1");
    for (bad, facts, mended) in [
        ("timeuot = 5", &["timeuot", "timeout"][..], "timeout = 5"),
        ("timeout = 'soon'", &["soon"], "timeout = '90s'"),
        ("timeout = -1", &[], "timeout = 1.5"),
        ("timeout = ", &[], "timeout = 5"),
        ("max_output = 'lots'", &["lots"], "max_output = '2MiB'"),
        ("tools = 'Echo'", &[], "tools = ['Echo']"),
        ("deny = ['[x']", &["[x"], "deny = ['[x]']"),
        ("validate = 'yes'", &[], "validate = true"),
        ("state = '../other'", &["../other"], "state = 'other'"),
        ("extends = 'nobody'", &["nobody"], ""),
        ("extends = 'dev'", &["dev"], ""),
        ("env_file = 'no.env'", &["no.env"], "env_file = 'present.env'"),
    ] {
        project.dev_role(bad);
        assert_points_at(project.run(&SERVE).usage_error(), 3, facts);
        project.dev_role(mended);
        assert_eq!(project.tools_of("dev").names(), ["Echo"], "{mended}");
    }
}

#[test]
fn a_bad_top_level_setting_is_reported_with_its_line_and_the_mended_one_loads() {
    let project = project_with_echo();
    let write = |line| project.config(&format!("# a\n{line}\n[roles.dev]\nfolders = ['agents']"));
    for (bad, facts, mended) in [
        ("version = 3", &["version"][..], "version = 2"),
        ("concurency = 2", &["concurency", "concurrency"], ""),
        ("concurrency = 0", &[], "concurrency = 1"),
        ("default_role = 'ghost'", &["ghost"], "default_role = 'dev'"),
        ("[roles.'two words']", &["two words"], "[roles.two-words]"),
    ] {
        write(bad);
        assert_points_at(project.run(&SERVE).usage_error(), 2, facts);
        write(mended);
        assert_eq!(project.tools_of("dev").names(), ["Echo"], "{mended}");
    }
}

#[test]
fn a_misspelt_folder_option_is_reported_with_the_nearest_key() {
    let project = project_with_echo();
    project.config("[roles.dev]\nfolders = [{ path = 'agents', recursiv = true }]");
    assert_points_at(project.run(&SERVE).usage_error(), 2, &["recursive"]);
}

#[test]
fn every_problem_in_a_config_is_reported_at_once() {
    let project = project_with_echo();
    project.dev_role("timeuot = 5\nmax_output = 'lots'");
    let run = project.run(&SERVE);
    assert_points_at(run.usage_error(), 3, &["timeuot"]);
    assert_points_at(run.usage_error(), 4, &["lots"]);
}

#[test]
fn roles_that_extend_each_other_are_refused() {
    let project = project_with_echo();
    project.dev_role("extends = 'other'\n[roles.other]\nextends = 'dev'");
    assert_mentions(project.run(&SERVE).usage_error(), &["rappmcp.toml", "other"]);
    project.dev_role("extends = 'other'\n[roles.other]");
    assert_eq!(project.tools_of("dev").names(), ["Echo"]);
}

#[test]
fn a_missing_folder_is_named_with_its_line() {
    let project = project_with_echo();
    project.config("[roles.dev]\nfolders = ['agents', 'nowhere']");
    assert_points_at(project.run(&SERVE).usage_error(), 2, &["nowhere"]);
    project.agent("nowhere", Agent::named("Found"));
    assert_eq!(project.tools_of("dev").names(), ["Echo", "Found"]);
}

#[test]
fn a_missing_path_or_config_is_named() {
    let project = Project::new();
    assert_mentions(project.run(&["serve", "nowhere"]).usage_error(), &["nowhere"]);
    assert_mentions(project.run(&SERVE).usage_error(), &["rappmcp.toml"]);
}

#[test]
#[cfg_attr(windows, ignore = "names Unix's interpreter")]
fn a_missing_python_is_named_with_the_fix() {
    let project = project_with_echo();
    let serve = |python| project.run(&["serve", "agents", "--python", python]);
    let named = serve("missing/python");
    assert_mentions(named.usage_error(), &["missing/python", "--python"]);
    serve(python()).success();

    let mut command = project.rappmcp(&SERVE);
    command.env_remove("RAPPMCP_PYTHON");
    let searched = Run::of(command.env("PATH", project.path("agents")));
    assert_mentions(searched.usage_error(), &["python3", "--python"]);
}

#[test]
fn a_program_that_is_not_python_is_refused() {
    let run = project_with_echo().run(&["serve", "agents", "--python", "git"]);
    assert_mentions(run.usage_error(), &["git", "Python"]);
}

#[test]
fn a_timeout_flag_must_be_a_positive_duration() {
    let project = project_with_echo();
    for flag in ["--timeout", "--scan-timeout"] {
        for bad in ["soon", "0"] {
            let run = project.run(&["serve", "agents", flag, bad]);
            assert_mentions(run.usage_error(), &[flag]);
        }
        project.run(&["serve", "agents", flag, "30"]).success();
    }
}

#[test]
fn files_with_a_bom_and_crlf_under_an_accented_path_just_work() {
    let project = Project::new();
    let as_notepad_saves = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let agent = Agent::new("Greet", "return os.environ['GREETING'] + args['name']");
    for (name, text) in [
        ("mes agents/greet_agent.py", agent.source().as_str()),
        ("clés.env", "GREETING=olá\n"),
        ("ma config.toml", "[roles.dev]\nfolders = ['mes agents']\nenv_file = 'clés.env'\n"),
    ] {
        project.write_bytes(&format!("café crème/{name}"), as_notepad_saves(text));
    }
    let config = "café crème/ma config.toml";
    let mut client = project.connect(&["serve", "--config", config, "--role", "dev"]);
    let reply = client.call_with("Greet", json!({"name": " Zoë"}));
    assert_eq!(reply.text(), "olá Zoë");
}
