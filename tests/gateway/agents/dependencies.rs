//! Files that ask for packages, before `sync` has run. `tests/hosts/test_sync.py` runs it.

use crate::support::{Agent, Project, Run, assert_mentions};

const HEADER: &str = "# /// script\n# dependencies = ['not-installed']\n# ///";

fn sync_without_uv(project: &Project) -> Run {
    Run::of(project.rappmcp(&["sync", "--config", "rappmcp.toml"]).env("PATH", ""))
}

#[test]
fn a_file_with_a_header_runs_as_it_did_and_a_missing_package_says_to_sync() {
    let project = Project::new();
    let mut client = project.serve_dev(
        "",
        [
            Agent::named("Plain").on_import(HEADER),
            Agent::named("Odd").on_import("# /// script\n# dependencies = 3\n# ///"),
            Agent::named("Top").on_import(&format!("{HEADER}\nimport not_installed")),
            Agent::new("Late", "import not_installed").on_import(HEADER),
        ],
    );
    assert_eq!(client.names(), ["Late", "Odd", "Plain"]);
    assert_eq!(client.call("Plain").text(), "Plain");
    assert_mentions(&client.call("Late").failure(), &["not_installed", "run `rappmcp sync`"]);
    client.await_log(&["top_agent.py", "`not_installed`", "; run `rappmcp sync`"]);
    let said = sync_without_uv(&project).printed();
    assert_mentions(
        &said,
        &["odd_agent.py: its `# /// script` header is wrong", "uv is not on PATH"],
    );
}

#[test]
fn a_folder_with_dependencies_serves_nothing_until_they_are_installed() {
    let project = Project::new();
    project.agent("agents", Agent::named("Plain"));
    let with = |list: &str| {
        project.config(&format!(
            "[roles.dev]\nfolders = [{{ path = 'agents', dependencies = {list} }}]"
        ))
    };
    with("[]");
    assert_eq!(project.tools_of("dev").names(), ["Plain"]);
    assert_mentions(sync_without_uv(&project).success(), &["Nothing to build"]);
    with("['httpx >= 0.2; python_version > \"3\"']");
    let tools = project.tools_of("dev");
    assert!(tools.names().is_empty());
    assert_mentions(&tools.printed(), &["`dependencies`; run `rappmcp sync`"]);
    for bad in ["-e .", "./local", "a --index-url=x", "a\\n-r b", "a @ https://h/${KEY}", ""] {
        with(&format!("[\"{bad}\"]"));
        assert_mentions(
            project.tools_of("dev").usage_error(),
            &["rappmcp.toml:2", "is not a requirement"],
        );
    }
}
