//! The README and each page of the guide, followed from top to bottom by a new reader.

use super::reader::Reader;
use crate::support::manual::{Page, pages};
use crate::support::{Client, Era, Project, assert_mentions, assert_omits};

const JOBS: [&str; 5] = ["agent", "key", "servers", "team", "tools"];

/// Someone with a git identity and nothing else.
fn reader(project: Project) -> Reader {
    project.write("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.com");
    Reader::new(project)
}

fn job(name: &str) -> Page {
    Page::read(format!("docs/guide/{name}.md"))
}

fn follow(name: &str) -> Reader {
    let mut reader = reader(Project::new());
    job(name).blocks.iter().for_each(|block| reader.follow(block, &[]));
    reader
}

#[test]
fn the_readme_runs_it_then_shows_a_refusal_and_its_fix() {
    let mut reader = reader(Project::new());
    for line in ["git init app", "cd app", "git commit --allow-empty -m First"] {
        reader.enter(line);
    }
    let blocks = Page::read("README.md").blocks;
    let first = blocks[0].text.lines().map(|it| it.split("  #").next().unwrap().trim_end());
    // `.ci/install` runs the first, which takes minutes.
    let serve = "rappmcp serve --role reviewer";
    assert_eq!(Vec::from_iter(first), ["cargo install --locked --path .", serve, "cargo test"]);
    let stock_tools = |reader: &Reader| {
        let mut client = Client::connect(&mut reader.shell(&format!("exec {serve}")), Era::Legacy);
        assert_mentions(&client.call("git_log").text(), &["First"]);
        client.names()
    };
    let before = stock_tools(&reader);
    assert!(!before.contains(&"write_file".to_owned()));

    blocks[1..].iter().for_each(|block| reader.follow(block, &[]));
    assert!(reader.project.path("../home/app/build/cache").is_dir());
    assert_eq!(stock_tools(&reader), before, "its config keeps the stock tools");
}

#[test]
fn confine_a_coding_agent() {
    let keys = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"];
    let project = keys.iter().fold(Project::new(), |it, key| it.with_env(key, "made-up-key"));
    let mut reader = reader(project);
    // `.ci/run programs` runs these two under the page's config.
    let agents = ["claude", "codex"].map(|it| format!("rappmcp run --role reviewer -- {it}"));
    for block in &job("agent").blocks {
        reader.follow(block, &agents.each_ref().map(String::as_str));
    }
    let log = reader.project.git_says(&["-C", "../home/agent-task", "log", "--format=%an: %s"]);
    assert_eq!(log, "Coding agent: Add a plan\nTest: Start\n");
}

#[test]
fn give_a_tool_a_key() {
    let mut reader = reader(Project::new());
    // `.ci/run hosts` follows that section, against a mock of the host.
    for block in job("key").blocks.iter().filter(|it| it.section != "use-a-real-api") {
        reader.follow(block, &[]);
    }
    let requests = reader.project.read("../home/api.log");
    assert_eq!(requests.matches("GET /users/me").count(), 1, "only the allowed one: {requests}");
}

#[test]
fn put_your_servers_behind_roles() {
    let notes = follow("servers").project.read("../home/servers-demo/NOTES.md");
    assert_eq!(notes, "Ship on Friday\nTest first\n");
}

#[test]
fn run_it_for_a_team() {
    let reader = follow("team");
    assert!(!reader.project.path("../home/team-demo/plan.txt").exists());
    let trail = reader.project.read("../home/gateway/audit.jsonl");
    assert_mentions(&trail, &[r#""approved_by":"on-call""#]);
    assert_omits(&trail, &[reader.project.read("../home/fix.token").trim()]);
}

#[test]
fn add_your_own_tools() {
    follow("tools");
}

#[test]
fn every_page_of_the_guide_that_has_commands_is_followed() {
    let guide = pages().into_iter().filter(|it| it.path.starts_with("docs/guide"));
    let mut found: Vec<_> = guide.filter(|it| !it.blocks.is_empty()).map(|it| it.path).collect();
    found.sort();
    assert_eq!(found, JOBS.map(|name| job(name).path));
}
