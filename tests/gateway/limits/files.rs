//! The size of a config, an agent file, an AGENTS.md and a folder, under a memory cap.

use crate::support::memory_cap::*;
use crate::support::{Agent, Project, Run, assert_mentions};

#[test]
fn a_config_may_be_1_mib() {
    let project = Project::new();
    project.agent("agents", Agent::named("Hello"));
    let config = |size| padded("[roles.dev]\nfolders = ['agents']\n#", size);
    let assert_refused = || {
        let run = Run::of(capped(&project, &["serve"]).args(DEV));
        assert_mentions(run.usage_error(), &["rappmcp.toml", "limit of 1.0 MiB"]);
    };
    project.write_bytes("rappmcp.toml", config((1 << 20) + 1));
    assert_refused();

    project.write_bytes("rappmcp.toml", config(1 << 20));
    let mut client = serve(&project, &DEV);
    sparse(&project, "rappmcp.toml");
    client.await_log(&["limit of 1.0 MiB"]);
    assert_eq!(client.call("Hello").text(), "Hello");
    assert_refused();
}

#[test]
fn a_role_may_have_32_ancestors() {
    let project = Project::new();
    let chain = |ancestors| {
        let roles = (0..ancestors).map(|n| format!("roles.r{n}.extends = 'r{}'\n", n + 1));
        let last = format!("roles.r{ancestors}.workspace = ['read_file']");
        project.config(&(roles.collect::<String>() + &last));
        project.tools_of("r0")
    };
    assert_eq!(chain(32).names(), ["read_file"]);
    for ancestors in [33, 500] {
        assert_mentions(chain(ancestors).usage_error(), &["rappmcp.toml:33", "32 deep"]);
    }
}

#[test]
fn an_agent_file_may_be_8_mib_and_an_agents_md_2_mib() {
    let project = Project::new();
    for (name, size) in [("Full", 8 << 20), ("Over", (8 << 20) + 1)] {
        let agent = Agent::named(name);
        let source = padded(&(agent.source() + "#"), size);
        project.write_bytes(&format!("agents/{}", agent.file_name()), source);
    }
    project.write_bytes("full.md", padded("`make full`\n\n<!--", 2 << 20));
    project.write_bytes("over.md", padded("`make over`\n\n<!--", (2 << 20) + 1));
    sparse(&project, "agents/far_agent.py");
    sparse(&project, "far.md");
    project.dev_role("commands = ['full.md', 'over.md', 'far.md']");

    let mut client = serve(&project, &DEV);
    client.await_names(&["Full", "full"]);
    assert_eq!(client.call("Full").text(), "Full");
    for (file, mib) in [("over_agent.py", 8), ("far_agent.py", 8), ("over.md", 2), ("far.md", 2)] {
        let refusal = format!("{file}: cannot be read: it is larger than the limit of {mib}.0 MiB");
        client.await_log(&[&refusal]);
    }
    let listed = Run::of(&mut capped(&project, &["list-commands", "far.md"]));
    assert_mentions(listed.usage_error(), &["limit of 2.0 MiB"]);
}

#[test]
fn a_folder_may_hold_10_000_files() {
    let project = Project::new();
    let crowded = deep("crowded");
    project.agent(&crowded, Agent::named("Crowded"));
    project.agent("agents", Agent::named("Hello"));
    project.config(&format!("[roles.dev]\nfolders = ['agents', '{crowded}']"));
    let folder = project.path(&crowded);
    fill(&folder, 0..9_999);
    assert_eq!(serve(&project, &DEV).call("Crowded").text(), "Crowded");
    for numbers in [9_999..10_000, 10_000..FAR_PATHS] {
        fill(&folder, numbers);
        let mut client = serve(&project, &DEV);
        client.await_names(&["Hello"]);
        client.await_log(&["more than 10000 files"]);
        assert_eq!(client.call("Hello").text(), "Hello");
    }
}
