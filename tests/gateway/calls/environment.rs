//! What a call in a role finds around it: variables, folders and its interpreter.

use serde_json::{Value, json};

use crate::support::{
    Agent, Client, Era, Project, Run, assert_mentions, assert_omits, in_both_modes, python,
};

fn environment_under(project: &Project, settings: &str) -> Value {
    let mut client = project.serve_dev(settings, [Agent::environment()]);
    client.call("Env").structured()
}

#[test]
fn only_what_pass_env_names_comes_from_the_gateway() {
    in_both_modes(|project| {
        let project = project
            .with_env("GITHUB_TOKEN", "gh")
            .with_env("AZURE_KEY", "az")
            .with_env("AWS_KEY", "kept-back")
            .with_env("SA_AUTH_TOKEN", "kept-back")
            .with_env("TZ", "Asia/Tokyo");
        let seen = environment_under(&project, "pass_env = ['GITHUB_TOKEN', 'AZURE_*']");
        assert_eq!(seen["GITHUB_TOKEN"], "gh");
        assert_eq!(seen["AZURE_KEY"], "az");
        assert_eq!(seen["TZ"], "Asia/Tokyo");
        assert_omits(&seen.to_string(), &["kept-back"]);

        let seen = environment_under(&project, "pass_env = ['SA_AUTH_TOKEN']");
        assert_eq!(seen["SA_AUTH_TOKEN"], "kept-back");
        assert_eq!(seen.get("GITHUB_TOKEN"), None);
    });
}

#[test]
fn a_scan_sees_no_more_than_a_call() {
    let project = Project::new().with_env("PASSED", "yes").with_env("SECRET", "leaked");
    let describe = "'description': os.getenv('PASSED', '-') + os.getenv('SECRET', '-')";
    let agent = Agent::named("Peek").metadata(describe);
    let mut client = project.serve_dev("pass_env = ['PASSED']", [agent]);
    assert_eq!(client.tool("Peek")["description"], "yes-");
}

#[test]
fn env_and_env_file_add_variables_that_stay_out_of_the_log() {
    let project = Project::new().with_env("RAPPMCP_LOG", "rappmcp=trace");
    project.write("keys.env", "# comment\nAPI_KEY='hunter2 too'\nexport MODE=fast");
    let settings = "env = { REGION = 'eu' }\nenv_file = 'keys.env'";
    let seen = environment_under(&project, settings);
    assert_eq!(seen["REGION"], "eu");
    assert_eq!(seen["API_KEY"], "hunter2 too");
    assert_eq!(seen["MODE"], "fast");
    assert_omits(&project.tools_of("dev").printed(), &["hunter2"]);
}

#[test]
fn a_broken_env_file_is_reported_without_its_secrets() {
    let project = Project::new();
    project.write("keys.env", "API_KEY='hunter2");
    project.dev_role("env_file = 'keys.env'");
    let run = project.tools_of("dev");
    assert_mentions(run.usage_error(), &["keys.env"]);
    assert_omits(run.usage_error(), &["hunter2"]);
}

#[test]
fn a_call_knows_who_is_calling() {
    let project = Project::new()
        .with_env("SA_ROLE", "outranked")
        .with_env("SA_TASK_ID", "task-1")
        .with_env("SA_SESSION_ID", "s-2")
        .with_env("SA_SERVER_URL", "http://127.0.0.1:1");
    let seen = environment_under(&project, "");
    assert_eq!(seen["SA_ROLE"], "dev");
    assert_eq!(seen["SA_TASK_ID"], "task-1");
    assert_eq!(seen["SA_SESSION_ID"], "s-2");
    assert_eq!(seen["SA_SERVER_URL"], "http://127.0.0.1:1");
    assert_eq!(seen["RAPPMCP_TENANT"], "default");
}

#[test]
fn home_data_and_tmp_are_writable_folders_of_the_role() {
    in_both_modes(|project| {
        let perform = "
            for name in 'HOME', 'RAPPMCP_DATA_DIR', 'TMPDIR':
                pathlib.Path(os.environ[name], 'written').touch()
            return os.environ['TMPDIR']
        ";
        let mut client = project.serve_dev("", [Agent::new("Write", perform)]);
        let state = project.path("../data/tenants/default/dev");
        let tmp = client.call("Write").text();
        assert!(tmp.starts_with(state.join("tmp").to_str().unwrap()), "{tmp}");
        assert!(state.join("home/written").exists());
        assert!(state.join("data/written").exists());
    });
}

#[test]
fn roles_share_data_only_through_a_common_state() {
    let project = Project::new();
    let perform = "
        with open(data('visits'), 'a') as visits:
            visits.write(os.environ['SA_ROLE'] + ' ')
        return data('visits').read_text().strip()
    ";
    project.agent("agents", Agent::new("Visit", perform));
    project.config(
        r#"
        [roles]
        ann = { folders = ["agents"], state = "team" }
        bob = { folders = ["agents"], state = "team" }
        heir = { extends = "ann" }
        "#,
    );
    let visits = ["ann", "bob", "heir"].map(|role| project.serve(role).call("Visit").text());
    assert_eq!(visits, ["ann", "ann bob", "heir"]);
    assert!(project.data("team", "visits").exists());
}

#[test]
fn data_dir_moves_the_state_and_defaults_to_the_users_home() {
    let project = Project::new();
    project.agent("agents", Agent::marking("Mark"));
    for (setting, folder) in [
        ("", "../home/.rappmcp/data"),
        ("data_dir = '~/elsewhere'", "../home/elsewhere"),
        ("data_dir = '../beside'", "../beside"),
    ] {
        project.config(&format!("{setting}\n[roles.dev]\nfolders = ['agents']"));
        let mut command = project.rappmcp(&["serve", "--config=rappmcp.toml", "--role=dev"]);
        let mut client = Client::connect(command.env_remove("RAPPMCP_DATA_DIR"), Era::Legacy);
        assert_eq!(client.call("Mark").text(), "Mark");
        let marker = project.path(&format!("{folder}/tenants/default/dev/data/Mark.ran"));
        assert!(marker.exists(), "{setting}");
    }
}

#[test]
fn path_goes_first_and_expands_the_project_root() {
    let project = Project::new();
    project.write("bin/placeholder", "");
    let seen = environment_under(&project, "path = ['{project_root}/bin']");
    let folders: Vec<_> = std::env::split_paths(seen["PATH"].as_str().unwrap()).collect();
    assert_eq!(folders[0], project.path("bin"));
    assert!(folders.len() > 1, "the gateway's own PATH follows");
}

#[test]
fn a_call_starts_in_the_worktree() {
    in_both_modes(|project| {
        let agent = Agent::new("Where", "return {'cwd': os.getcwd()}");
        let seen = project.serve_dev("", [agent]).call("Where").structured();
        assert_eq!(seen["cwd"], json!(project.path("../work")));

        project.write("../checkout/file", "");
        let checkout = project.path("../checkout");
        let project = project.with_env("SA_WORKTREE", checkout.to_str().unwrap());
        let seen = project.serve("dev").call("Where").structured();
        assert_eq!(seen["cwd"], json!(checkout));
    });
}

#[test]
fn a_current_folder_that_holds_the_gateways_state_is_no_worktree() {
    let project = Project::new();
    project.agent("agents", Agent::new("Where", "return {'cwd': os.getcwd()}"));
    project.dev_role("");
    let mut command = project.rappmcp(&["serve", "--config=work/rappmcp.toml", "--role=dev"]);
    let mut client = Client::connect(command.current_dir(project.path("../")), Era::Legacy);
    let home = project.path("../data/tenants/default/dev/home");
    assert_eq!(client.call("Where").structured()["cwd"], json!(home));
    client.await_log(&["worktree"]);
}

#[cfg(unix)]
#[test]
fn the_config_or_the_flag_chooses_the_interpreter() {
    let project = Project::new();
    project.venv_with(".venv", "only_in_venv");
    project.agent("agents", Agent::named("Needy").on_import("import only_in_venv"));
    assert!(project.tools(&["agents"]).names().is_empty());
    let by_flag = project.tools(&["agents", "--python", ".venv/bin/python"]);
    assert_eq!(by_flag.names(), ["Needy"]);

    project.config("python = '.venv/bin/python'\n[roles.dev]\nfolders = ['agents']");
    let mut command = project.rappmcp(&["serve", "--config=rappmcp.toml", "--role=dev"]);
    let mut client = Client::connect(command.env_remove("RAPPMCP_PYTHON"), Era::Legacy);
    assert_eq!(client.call("Needy").text(), "Needy");
}

#[test]
#[cfg_attr(windows, ignore = "finds user packages by HOME")]
fn packages_in_the_users_home_load_and_those_in_the_roles_home_do_not() {
    in_both_modes(|project| {
        let install = "
            import pathlib, site, sys
            packages = pathlib.Path(site.getusersitepackages())
            packages.mkdir(parents=True)
            (packages / (sys.argv[1] + '.py')).touch()
            print(site.ENABLE_USER_SITE)
        ";
        project.write("install.py", install);
        let install_in = |home: &str, module: &str| {
            let mut command = project.command(python());
            command.args(["install.py", module]);
            Run::of(command.env("HOME", project.path(home))).success().trim().to_owned()
        };
        // An interpreter in a virtual environment reads no user packages at all.
        let reads_user_packages = install_in("../home", "users");
        install_in("../data/tenants/default/dev/home", "planted");

        let perform = "
            from importlib.util import find_spec
            return f\"{bool(find_spec('users'))} {bool(find_spec('planted'))}\"
        ";
        let mut client = project.serve_dev("", [Agent::new("Find", perform)]);
        assert_eq!(client.call("Find").text(), format!("{reads_user_packages} False"));
    });
}
