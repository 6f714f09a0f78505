//! `list-commands`, `generate-mcp` and `generate-agentsmd`.

use std::fs::File;

use serde_json::{Value, json};

use crate::support::{Agent, Project, Run, assert_mentions};

const MAX_BYTES: usize = 2 << 20;

const AGENTS_MD: &str = "
    Format with `make fmt`.

    ## Test

    ```sh
    pytest \\
      -q  # Quick
    make deploy
    gh ci
    ```
";

fn project() -> Project {
    let project = Project::new();
    project.write("AGENTS.md", AGENTS_MD);
    project
}

fn piped(project: &Project, args: &[&str], input: &str) -> Run {
    project.write_bytes("input", input);
    Run::of(project.rappmcp(args).stdin(File::open(project.path("input")).unwrap()))
}

#[test]
fn list_commands_prints_blocks_then_spans_and_reports_skips() {
    let project = project();
    let listed = project.run(&["list-commands", "AGENTS.md"]);
    assert_eq!(listed.success(), "test\tpytest -q\nfmt\tmake fmt\n");
    assert_eq!(
        listed.stderr,
        "AGENTS.md:8: skipped, risky: make deploy\nAGENTS.md:9: skipped, unknown_program: gh ci\n"
    );

    let from_windows = format!("\u{feff}{}", project.read("AGENTS.md").replace('\n', "\r\n"));
    assert_eq!(piped(&project, &["list-commands", "-"], &from_windows).success(), listed.stdout);
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("AGENTS.md", project.path("CLAUDE.md")).unwrap();
        assert_eq!(project.run(&["list-commands", "CLAUDE.md"]).success(), listed.stdout);
    }

    let flags = ["--launcher=gh", "--include=make deploy", "--exclude=test", "--strict"];
    let adjusted = Run::of(project.rappmcp(&["list-commands", "AGENTS.md"]).args(flags));
    assert_eq!(adjusted.success(), "gh_ci\tgh ci\ndeploy\tmake deploy\n");

    let report = project.run(&["list-commands", "AGENTS.md", "--json"]);
    let report: Value = serde_json::from_str(report.success()).unwrap();
    assert_eq!(report["skipped"][0], json!({"line": 8, "text": "make deploy", "reason": "risky"}));
    assert_eq!(
        report["commands"][0],
        json!({
            "name": "test", "description": "Quick\n\nRuns `pytest -q`.", "text": "pytest -q", "line": 6,
            "steps": [{"argv": ["pytest", "-q"], "cwd": "", "env": []}],
        })
    );
}

#[test]
fn an_unusable_file_exits_2_with_the_cause_and_leaves_the_output_alone() {
    let project = project();
    let padded = |bytes: usize| format!("`make a`\n\n<!--{}", "x".repeat(bytes - 14));
    project.write_bytes("empty.md", "Never run `make all`.");
    project.write_bytes("latin1.md", b"caf\xe9");
    project.write_bytes("huge.md", padded(MAX_BYTES + 1));
    project.write_bytes("server.py", "precious");
    for (file, cause) in [
        ("empty.md", "no commands found"),
        ("empty.md", "empty.md:1: skipped, forbidden: make all"),
        ("absent.md", "cannot read absent.md"),
        ("latin1.md", "UTF-8"),
        ("huge.md", "2.0 MiB"),
    ] {
        assert_mentions(project.run(&["list-commands", file]).usage_error(), &[cause]);
        let generated = project.run(&["generate-mcp", file, "-o", "server.py"]);
        assert_mentions(generated.usage_error(), &[cause]);
    }
    assert_eq!(project.read("server.py"), "precious");
    assert_eq!(
        piped(&project, &["list-commands", "-"], &padded(MAX_BYTES)).success(),
        "a\tmake a\n"
    );

    let onto_itself = project.run(&["generate-mcp", "AGENTS.md", "-o", "./AGENTS.md"]);
    assert_mentions(onto_itself.usage_error(), &["is the input"]);
    assert_mentions(&project.read("AGENTS.md"), &["## Test"]);
}

#[test]
fn generate_mcp_prints_the_server_or_replaces_a_file() {
    let project = project();
    let printed = project.run(&["generate-mcp", "AGENTS.md"]);
    assert_mentions(printed.success(), &["SERVER = \"agentsmd-bridge\"", "[\"pytest\", \"-q\"]"]);
    project.write_bytes("server.py", "old");
    let written = project.run(&["generate-mcp", "AGENTS.md", "-o", "server.py", "-s", "mine"]);
    assert_eq!(written.success(), "wrote server.py with 2 tool(s)\n");
    assert_eq!(project.read("server.py"), printed.stdout.replace("agentsmd-bridge", "mine"));
}

#[test]
fn generate_agentsmd_takes_each_shape_of_manifest() {
    let project = Project::new();
    let section = |manifest: Value| {
        piped(&project, &["generate-agentsmd", "-"], &manifest.to_string()).success().to_owned()
    };
    let schema = json!({"properties": {"a": {"type": "string"}, "b": {}}, "required": ["a"]});
    let tools = json!([{"name": "find", "description": "Finds.", "inputSchema": schema}, {}]);
    let opening = "## MCP Tools\n\n\
        This repository exposes the following tools through the `mcp-server` MCP server.\n\n";
    let expected = format!(
        "{opening}### `find`\n\nFinds.\n\nParameters: `a`: string, `b`: any (optional)\n\n\
         ### `tool`\n\nParameters: none\n"
    );
    assert_eq!(section(tools.clone()), expected);
    assert_eq!(section(json!({"jsonrpc": "2.0", "id": 1, "result": {"tools": tools}})), expected);
    assert_eq!(
        section(json!({"server": "s", "tools": tools})),
        expected.replace("mcp-server", "s")
    );
    assert_eq!(section(json!([])), format!("{opening}_No tools are currently exposed._\n"));
    assert_mentions(
        &section(json!([{"name": "a`\nb", "description": "```\n# c", "input_schema": schema}])),
        &["### `` a` b ``\n\n\\```\n\\# c\n\nParameters: `a`: string"],
    );

    project.agent("agents", Agent::echo());
    project.write_bytes("tools.json", project.tools(&["agents"]).success());
    let written =
        project.run(&["generate-agentsmd", "tools.json", "-o", "out.md", "--heading=Ours"]);
    assert_eq!(written.success(), "wrote out.md with 1 tool(s)\n");
    assert_mentions(&project.read("out.md"), &["## Ours\n", "### `Echo`\n"]);

    for (manifest, cause) in [
        ("{\n]", "line 2"),
        ("{}", "no list of tools"),
        ("[{}, 7]", "tool 2"),
        (r#"{"error": {"message": "Denied"}}"#, "Denied"),
    ] {
        let refused = piped(&project, &["generate-agentsmd", "-"], manifest);
        assert_mentions(refused.usage_error(), &[cause]);
    }
}

#[test]
fn no_description_makes_a_heading_or_opens_a_block() {
    let manifest = json!([{"description": "a\n=\nb\n--\n\u{1}```\n- item"}]).to_string();
    let section = piped(&Project::new(), &["generate-agentsmd", "-"], &manifest);
    assert_mentions(section.success(), &["a\n\\=\nb\n\\--\n\\```\n- item\n"]);
}
