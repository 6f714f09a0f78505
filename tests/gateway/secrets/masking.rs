//! A value from outside, or what `redact` names, shows in no answer, log line or report.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::support::upstream::{StandIn, giving, role};
use crate::support::{Agent, Client, Era, Project, Run, assert_mentions, assert_omits};

/// Each of these has letters that no other text has.
const VALUES: [&str; 3] = ["QZQ1ZQQ2ZZQ3QZZ4QQZ5ZQZ6", "ZZZ7QQZ8ZQQ9", "ZQ-ZQZZQQZQQZZQZQQQ"];
const SETTINGS: &str = "env.KEY.from = 'MY_KEY'
redact = ['DATABASE_URL', { pattern = 'ZQ-[QZ]{16}' }]";

fn project() -> Project {
    Project::checkout().with_env("MY_KEY", VALUES[0]).with_env("DATABASE_URL", VALUES[1])
}

#[track_caller]
fn assert_masked(text: &str) {
    assert_mentions(text, &["[secret]"]);
    assert_omits(text, &["Q", "Z"]);
}

fn serve_every_kind(project: &Project, max_output: usize) -> Client {
    project.agent("agents", Agent::echo());
    project.script("show.sh", "cat notes.txt");
    project.write("AGENTS.md", "```sh\n./show.sh\n```");
    let server = StandIn::command(project, "up", Era::Modern);
    let settings = format!(
        "folders = ['agents']\ncommands = ['AGENTS.md']\nmax_output = {max_output}\n\
         workspace = ['read_file', 'search_files', 'git_diff']\n{SETTINGS}"
    );
    project.config(&(server.table("") + &role("dev", &["up"], &settings)));
    project.write("notes.txt", "");
    project.commit_all("Add notes");
    project.serve("dev")
}

fn answers(project: &Project, client: &mut Client, text: &str) -> Vec<String> {
    project.write_bytes("notes.txt", text);
    let calls = [
        ("Echo", json!({ "text": text })),
        ("act", giving(json!({"content": [{"type": "text", "text": text}]}))),
        ("show", json!({})),
        ("read_file", json!({"path": "notes.txt"})),
        ("search_files", json!({"pattern": "begin", "path": "notes.txt"})),
        ("git_diff", json!({})),
    ];
    calls.into_iter().map(|(tool, arguments)| client.call_with(tool, arguments).text()).collect()
}

#[test]
fn every_kind_of_tool_has_its_answer_masked_and_nothing_else_changed() {
    let project = project();
    let mut client = serve_every_kind(&project, 10_000);
    for answer in answers(&project, &mut client, &format!("begin {} end\n", VALUES.join(" "))) {
        assert_mentions(&answer, &["begin [secret] [secret] [secret] end"]);
    }
}

#[test]
fn no_part_of_one_shows_wherever_a_tool_cuts_its_answer() {
    let project = project();
    let mut client = serve_every_kind(&project, 700);
    for padding in (0..60).step_by(7) {
        let line =
            |count| format!("begin{}{}\n", "x".repeat(padding), VALUES.join(" ").repeat(count));
        for text in [line(400), line(1).repeat(400)] {
            answers(&project, &mut client, &text).iter().for_each(|answer| assert_masked(answer));
        }
    }
}

#[test]
fn a_file_or_an_image_in_an_answer_is_masked_and_stays_base64() {
    let project = project();
    let mut client = serve_every_kind(&project, 10_000);
    let block = |text: &str| json!({"type": "resource", "resource": {"uri": "a:b", "blob": BASE64_STANDARD.encode(text)}});
    let given = giving(json!({"content": [block(&format!("key={};", VALUES[1]))]}));
    assert_eq!(client.call_with("act", given).result()["content"][0], block("key=************;"));
}

#[test]
fn no_list_log_line_audit_line_or_report_shows_one() {
    let project = project();
    let leak = "print(os.environ['KEY'], file=sys.stderr, flush=True)";
    let described = Agent::new("Leak", &format!("{leak}\nraise ValueError(args['text'])"))
        .on_import(leak)
        .metadata("'description': 'Uses ' + os.environ['KEY']")
        .members("def system_context(self): return 'It is ' + os.environ['KEY']");
    project.write("agents/broken_agent.py", "import os\nraise ValueError(os.environ['KEY'])");
    let audit = "[audit]\npath = '../audit.jsonl'\narguments = true";
    let mut client = project.serve_dev(&format!("{SETTINGS}\n{audit}"), [described]);
    assert_eq!(client.tool("Leak")["description"], "Uses [secret]");
    assert_masked(&client.call_with("Leak", json!({"text": VALUES.join(" ")})).failure());
    client.await_log(&["printed \"[secret]"]);

    let mut shown = vec![client.log().to_owned(), project.read("../audit.jsonl")];
    for report in ["tools", "tools --json", "check", "explain Leak", "access --json"] {
        let mut command = project.rappmcp(&report.split(' ').collect::<Vec<_>>());
        shown.push(Run::of(command.args(["--config=rappmcp.toml", "--role=dev"])).printed());
    }
    assert_mentions(&shown[1], &["[secret] [secret] [secret]"]);
    assert_mentions(&shown[4], &["broken_agent.py", "[secret]"]);
    assert_mentions(&shown[5], &["DATABASE_URL, KEY, 1 pattern"]);
    assert_omits(&shown.concat(), &VALUES);
}

#[test]
fn a_servers_own_value_is_masked_in_the_roles_other_answers_too() {
    let project = project();
    project.agent("agents", Agent::echo());
    let server = StandIn::command(&project, "up", Era::Modern);
    let roles =
        role("dev", &["up"], "folders = ['agents']") + "[roles.other]\nfolders = ['agents']";
    project.config(&(server.table("env.KEY.from = 'MY_KEY'") + &roles));
    let echoed = |role| project.serve(role).call_with("Echo", json!({"text": VALUES[0]})).text();
    assert_eq!([echoed("dev"), echoed("other")], ["[secret]", VALUES[0]]);
}
