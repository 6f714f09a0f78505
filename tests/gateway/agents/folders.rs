//! Which files of a role's folders are served, and the options a folder takes.

use std::path::PathBuf;

use crate::support::{Agent, Project, in_both_modes};

#[test]
fn a_folder_serves_its_agent_files_in_name_order() {
    let project = Project::new();
    for (file, name) in [
        ("b_agent.py", "Apple"),
        ("a_agent.py", "Zebra"),
        ("basic_agent.py", "Base"),
        ("library.py", "Library"),
        ("c_agent.py.bak", "Backup"),
        ("nested/d_agent.py", "Nested"),
    ] {
        project.write(&format!("agents/{file}"), &Agent::named(name).source());
    }
    assert_eq!(project.serve_dev("", []).names(), ["Zebra", "Apple"]);
}

#[test]
fn the_first_folder_to_offer_a_name_keeps_it() {
    let project = Project::new();
    project.agent("second", Agent::new("Same", "return 'from second'"));
    project.agent("second", Agent::named("Also"));
    project.agent("third", Agent::new("Same", "return 'from third'"));
    project.config("[roles.dev]\nfolders = ['third', 'second']");
    let mut client = project.serve("dev");
    assert_eq!(client.names(), ["Same", "Also"]);
    assert_eq!(client.call("Same").text(), "from third");
}

#[test]
fn recursive_skips_hidden_folders_caches_and_virtual_environments() {
    let project = Project::new();
    project.agent("agents", Agent::named("Top"));
    project.agent("agents/a/b", Agent::named("Deep"));
    project.agent("agents/.hidden", Agent::named("Hidden"));
    project.agent("agents/__pycache__", Agent::named("Cached"));
    project.agent("agents/python311/lib", Agent::named("Installed"));
    project.write("agents/python311/pyvenv.cfg", "");
    project.config("[roles.dev]\nfolders = [{ path = 'agents', recursive = true }]");
    let mut client = project.serve("dev");
    let mut names = client.names();
    names.sort();
    assert_eq!(names, ["Deep", "Top"]);
    assert_eq!(client.call("Deep").text(), "Deep");
}

#[test]
fn a_prefix_is_part_of_the_name_that_is_served_and_filtered() {
    let project = Project::new();
    project.agent("vendor", Agent::named("Lint"));
    project.agent("vendor", Agent::named("Wipe"));
    project.config("[roles.dev]\nfolders = [{ path = 'vendor', prefix = 'v_' }]\ndeny = ['v_W*']");
    let mut client = project.serve("dev");
    assert_eq!(client.names(), ["v_Lint"]);
    assert_eq!(client.call("v_Lint").text(), "Lint");
    for name in ["Lint", "Wipe", "v_Wipe"] {
        client.call(name).assert_unknown_tool(name);
    }
}

#[cfg(unix)]
#[test]
fn a_folder_may_have_its_own_interpreter() {
    in_both_modes(|project| {
        project.venv_with("vendor/.venv", "only_in_venv");
        for (folder, name) in [("agents", "Ours"), ("vendor", "Theirs")] {
            project.agent(folder, Agent::named(name).on_import("import only_in_venv"));
        }
        project.config(
            r#"
            [roles.dev]
            folders = ["agents", { path = "vendor", python = "vendor/.venv/bin/python" }]
            "#,
        );
        let mut client = project.serve("dev");
        assert_eq!(client.names(), ["Theirs"]);
        assert_eq!(client.call("Theirs").text(), "Theirs");
    });
}

#[cfg(unix)]
#[test]
fn only_preload_loads_a_package_ahead_where_the_file_could_tell() {
    in_both_modes(|project| {
        project.venv_with(".venv", "heavy");
        let agent = Agent::new("Check", "return preloaded")
            .on_import("preloaded = 'heavy' in sys.modules\nimport heavy");
        project.agent("agents", agent);
        project.config(
            r#"
            [roles]
            warm.folders = [{ path = "agents", python = ".venv/bin/python", preload = ["heavy"] }]
            cold.folders = [{ path = "agents", python = ".venv/bin/python" }]
            "#,
        );
        assert_eq!(project.serve("warm").call("Check").text(), "True");
        assert_eq!(project.serve("cold").call("Check").text(), "False");
    });
}

#[test]
fn a_stream_that_a_preloaded_package_holds_stays_open() {
    in_both_modes(|project| {
        project.write("lib/buffered.py", "import io\nstream = io.StringIO()");
        project.agent(
            "agents",
            Agent::new("Use", "return buffered.stream.write('abc')").on_import("import buffered"),
        );
        let lib = project.path("lib");
        project.config(&format!("[roles.dev]\nfolders = [{{ path = 'agents', preload = ['buffered'] }}]\nenv.PYTHONPATH = {lib:?}"));
        assert_eq!(project.serve("dev").call("Use").text(), "3");
    });
}

#[test]
fn paths_start_at_the_config_and_expand_their_placeholders() {
    let project = Project::new();
    project.agent("etc/near", Agent::named("Near"));
    project.agent("../home/mine", Agent::named("Mine"));
    project.agent("etc/tenants/default", Agent::named("Tenant"));
    project.agent("repo/tools", Agent::named("Rooted"));
    project.write(
        "etc/gateway.toml",
        "[roles.dev]\nfolders = ['near', '~/mine', 'tenants/{tenant}', '{project_root}/tools']",
    );
    let root = project.path("repo");
    let project = project.with_env("SA_PROJECT_ROOT", root.to_str().unwrap());
    let run = project.tools(&["--config", "etc/gateway.toml", "--role", "dev"]);
    assert_eq!(run.names(), ["Near", "Mine", "Tenant", "Rooted"]);
}

#[test]
fn python_is_never_loaded_from_the_worktree_placeholder() {
    let project = Project::new();
    project.agent("agents", Agent::echo());
    project.config("[roles.dev]\nfolders = ['{worktree}/agents']");
    assert!(project.tools_of("dev").usage_error().contains("{worktree}"));
    project.dev_role("path = ['{worktree}/agents']");
    assert_eq!(project.tools_of("dev").names(), ["Echo"]);
}

#[test]
fn nothing_is_written_beside_the_agents() {
    in_both_modes(|project| {
        project.write("agents/sibling.py", "VALUE = 'shared'");
        let agent = Agent::new("Use", "return sibling.VALUE").on_import("import sibling");
        project.agent("agents", agent);
        let mut client = project.connect(&["serve", "agents"]);
        assert_eq!(client.call("Use").text(), "shared");

        let entries = std::fs::read_dir(project.path("agents")).unwrap();
        let mut found: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
        found.sort();
        let written = ["agents/sibling.py", "agents/use_agent.py"];
        assert_eq!(found, written.map(|file| project.path(file)));
    });
}
