//! The size of a file for `import`, under a memory cap.

use crate::support::memory_cap::*;
use crate::support::{Project, Run, assert_mentions};

fn import(project: &Project) -> Run {
    Run::of(&mut capped(project, &["import", "mcp.json"]))
}

fn servers(count: usize) -> String {
    let entries = (0..count).map(|number| format!(r#""s{number}":{{"command":"sh"}}"#));
    format!(r#"{{"mcpServers":{{{}}}}}"#, Vec::from_iter(entries).join(","))
}

#[test]
fn a_file_may_be_16_mib() {
    let project = Project::new();
    let write = |size: usize| {
        project.write_bytes("mcp.json", padded(&(servers(1) + "//"), size));
    };
    write(16 << 20);
    assert_mentions(import(&project).success(), &["[servers.s0]"]);
    write((16 << 20) + 1);
    assert_mentions(import(&project).usage_error(), &["limit of 16.0 MiB"]);
    sparse(&project, "mcp.json");
    assert_mentions(import(&project).usage_error(), &["limit of 16.0 MiB"]);
}

#[test]
fn a_file_may_list_256_servers() {
    let project = Project::new();
    project.write_bytes("mcp.json", servers(256));
    assert_mentions(import(&project).success(), &["[servers.s0]", "[servers.s255]"]);
    for count in [257, 10_000] {
        project.write_bytes("mcp.json", servers(count));
        assert_mentions(import(&project).usage_error(), &["over 256 servers"]);
    }
}

#[test]
fn a_file_may_not_hold_millions_of_values() {
    let project = Project::new();
    let write = |count: usize| {
        let history = format!(r#"{{"history":[{}0],"#, "0,".repeat(count));
        project.write_bytes("mcp.json", history + &servers(1)[1..]);
    };
    write(200_000);
    import(&project).success();
    write(8_000_000);
    assert_mentions(import(&project).usage_error(), &["over 250000 values"]);
}
