//! What piles up over many messages, under a memory cap.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::http::HttpClient;
use crate::support::memory_cap::*;
use crate::support::{Agent, Era, Project, assert_mentions};

const MEGABYTE: usize = 1_000_000;

fn filling_project() -> Project {
    let project = sizing_project();
    project.agent(
        "agents",
        Agent::new("Fill", "data('calls').open('a').write('.')\nreturn '#' * args['size']"),
    );
    project
}

#[test]
fn a_session_keeps_few_answers_and_still_resumes_one_that_was_missed() {
    let project = filling_project();
    let gateway = serve_http(&project);
    let client = gateway.connect(Era::Legacy, &project.issue(&["--role", "dev"]));
    let fill = |client: &HttpClient, size| client.calling("Fill", json!({"size": size})).send();
    let read_to_end = |size| assert!(fill(&client, size).text().len() > size);

    project.agent("agents", crate::support::tenants::holder());
    crate::support::eventually("it is listed", || client.names().contains(&"Hold".to_owned()));
    let last_seen = client.calling("Hold", json!({"label": "missed"})).send().first_event_id();
    project.write("../data/tenants/default/dev/data/missed.go", "");
    (0..FAR / MEGABYTE).for_each(|_| read_to_end(MEGABYTE));

    let mut resumed = client.bare("GET").header("Last-Event-ID", &last_seen).send();
    assert_eq!(resumed.reply().text(), "missed");
}

/// Reads an answer of that size whole, and gives the id of its stream's first event.
fn first_id(client: &HttpClient, size: usize) -> String {
    let stream = client.calling("Fill", json!({"size": size})).send().text();
    stream.lines().find_map(|line| line.strip_prefix("id:")).unwrap().trim().to_owned()
}

/// Whether the answer comes again. If it does not, the client must be told why.
fn resumes(client: &HttpClient, id: &str) -> bool {
    let reply = client.bare("GET").header("Last-Event-ID", id).send().reply();
    let Some(error) = reply.0.get("error") else { return reply.text().starts_with("####") };
    assert_mentions(&error.to_string(), &["carried out", "dropped"]);
    false
}

#[test]
#[ignore = "waits for 10 s"]
fn of_large_answers_that_went_out_whole_the_last_two_outlast_ten_seconds() {
    let project = filling_project();
    let gateway = serve_http(&project);
    let client = gateway.connect(Era::Legacy, &project.issue(&["--role", "dev"]));
    let ids = [100, 300_000, 300_000, 300_000, 100].map(|size| first_id(&client, size));
    let kept = || ids.each_ref().map(|id| resumes(&client, id));
    assert_eq!(kept(), [true; 5]);
    std::thread::sleep(std::time::Duration::from_secs(10));
    first_id(&client, 100);
    crate::support::eventually("one goes", || kept() == [true, false, true, true, true]);
}

#[test]
fn a_client_is_told_of_a_dropped_answer_even_if_that_went_out_whole() {
    let project = filling_project();
    let gateway = serve_http(&project);
    let client = gateway.connect(Era::Legacy, &project.issue(&["--role", "dev"]));
    let short = first_id(&client, 100);
    let large = Vec::from_iter((0..20).map(|_| first_id(&client, MEGABYTE)));
    assert_eq!(
        [&short, &large[0], &large[19]].map(|id| resumes(&client, id)),
        [false, false, true]
    );
}

#[test]
fn sessions_do_not_keep_their_greetings() {
    let project = sizing_project();
    let gateway = serve_http(&project);
    let client = gateway.client(Era::Legacy, &project.issue(&["--role", "dev"]));
    let greeting = client.greeting();
    let heavy = greeting.clone().body(greeting.body.replace("tests", &"x".repeat(2 << 20)));
    (0..FAR >> 21).for_each(|_| drop(heavy.clone().send().expect(200)));
    assert_eq!(client.open().names(), ["Size"]);
}

#[test]
fn calls_on_stdio_wait_for_a_client_that_does_not_read_its_answers() {
    let project = filling_project();
    project.dev_role("concurrency = 4");
    let mut command = capped(&project, &["serve"]);
    let mut gateway = command
        .args(DEV)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let (mut input, calls) = (gateway.stdin.take().unwrap(), FAR / MEGABYTE);
    for id in 0..calls {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let params = json!({"name": "Fill", "arguments": {"size": MEGABYTE}, "_meta": meta});
        let call = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
        writeln!(input, "{call}").unwrap();
    }
    let ran = || std::fs::read(project.data("dev", "calls")).map_or(0, |marks| marks.len());
    crate::support::eventually("32 MiB are answered", || ran() > 33);
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert!(ran() < 50, "{} ran", ran());

    // One that has waited for 30 s by now is refused, and that is an answer too.
    let answers = BufReader::new(gateway.stdout.take().unwrap()).split(b'\n').take(calls);
    assert_eq!(answers.filter(|answer| answer.as_ref().unwrap().len() > MEGABYTE).count(), ran());
    assert!(ran() > 50);
    drop(input);
    assert!(gateway.wait().unwrap().success());
}

#[test]
fn a_message_on_stdio_may_not_hold_millions_of_values_except_as_text() {
    let project = sizing_project();
    let mut client = serve(&project, &DEV);
    let mut send = |value: String| {
        let call = r#""method":"tools/call","params":{"name":"Size","arguments":{"value":"#;
        writeln!(client.stdin(), r#"{{"jsonrpc":"2.0","id":9,{call}{value}}}}}}}"#).unwrap();
        client.reply(9)
    };
    let zeros = |count: usize| format!("[{}0]", "0,".repeat(count - 1));
    assert_mentions(
        &send(zeros(7_000_000)).0["error"].to_string(),
        &["-32600", "2097152 JSON values"],
    );
    assert_eq!(send(Value::from(zeros(7_000_000)).to_string()).text(), "14000001");
    assert_eq!(send(zeros(100_000)).text(), "100000");
}

#[test]
fn large_messages_on_stdio_share_a_budget() {
    let project = Project::new();
    let mut client = project.serve_dev("", [crate::support::tenants::holder()]);
    // Each counts for eight times its length.
    let padding = "x".repeat(15 << 20);
    let call =
        r#""method":"tools/call","params":{"name":"Hold","arguments":{"label":"a","padding":"#;
    let rest = format!(r#"{call}"{padding}"}}}}}}"#);
    for id in 11..=15 {
        writeln!(client.stdin(), r#"{{"jsonrpc":"2.0","id":{id},{rest}"#).unwrap();
    }
    assert_mentions(&client.reply(15).0["error"].to_string(), &["512", "send fewer at once"]);
    project.write("../data/tenants/default/dev/data/a.go", "");
    (11..15).for_each(|id| drop(client.reply(id).result().clone()));
    writeln!(client.stdin(), r#"{{"jsonrpc":"2.0","id":16,{rest}"#).unwrap();
    assert_eq!(client.reply(16).text(), "a");
}

#[test]
fn an_agents_md_may_mention_1000_commands() {
    let project = Project::new();
    project.dev_role("commands = ['{worktree}/AGENTS.md']");
    let write = |count: usize| {
        let commands: String = (0..count).map(|number| format!("make t{number}\n")).collect();
        project.write("AGENTS.md", &format!("```sh\n{commands}```"));
    };
    write(1000);
    assert_eq!(serve(&project, &DEV).names().len(), 1000);
    for count in [1001, 160_000] {
        write(count);
        let mut client = serve(&project, &DEV);
        assert!(client.names().is_empty());
        client.await_log(&["AGENTS.md", "more than 1000 commands"]);
    }
}

#[test]
fn an_agents_md_may_have_250_000_marks() {
    let project = Project::new();
    project.dev_role("commands = ['{worktree}/AGENTS.md']");
    let write =
        |marks| project.write_bytes("AGENTS.md", "`make all`\n\n".to_owned() + &"[".repeat(marks));
    write(250_000 - 4);
    assert_eq!(serve(&project, &DEV).names(), ["all"]);
    write(2_000_000);
    serve(&project, &DEV)
        .await_log(&["AGENTS.md", "more than 250000 line breaks and Markdown marks"]);
}

#[test]
fn a_session_keeps_few_long_lists() {
    let project = sizing_project();
    project.agent("agents", Agent::named("Wordy").metadata("'description': 'x' * 2_000_000"));
    let gateway = serve_http(&project);
    let client = gateway.connect(Era::Legacy, &project.issue(&["--role", "dev"]));
    for _ in 0..FAR / (2 * MEGABYTE) {
        assert!(client.message("tools/list", json!({})).send().text().len() > 2 * MEGABYTE);
    }
}

#[test]
fn a_client_whose_unread_answer_was_dropped_is_told() {
    let project = sizing_project();
    let late = "while not data('go').exists(): time.sleep(0.01)\nreturn '#' * 1_000_000";
    project.agent("agents", Agent::new("Late", late));
    project.dev_role(&format!("concurrency = 1\n{}", crate::support::http::AUTH));
    let gateway = serve_http(&project);
    let client = gateway.connect(Era::Legacy, &project.issue(&["--role", "dev"]));
    assert_eq!(client.names(), ["Late", "Size"]);
    let hang_up = |_| client.calling("Late", json!({})).send().first_event_id();
    let last_seen: Vec<_> = (0..24).map(hang_up).collect();
    project.write("../data/tenants/default/dev/data/go", "");
    let resume = |id: &String| client.bare("GET").header("Last-Event-ID", id).send().reply();
    assert_eq!(resume(&last_seen[23]).text().len(), MEGABYTE);
    assert_mentions(&resume(&last_seen[1]).0["error"].to_string(), &["carried out", "dropped"]);
}
