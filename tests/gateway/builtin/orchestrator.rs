//! The tools that call the orchestrator, and one task played from start to end.

use serde_json::{Value, json};

use super::{OF_EVERY_ROLE, OF_IMPLEMENTOR};
use crate::support::{Orchestrator, Project, assert_mentions, assert_omits};

const TOKEN: &str = "orchestrator-canary";

fn orchestrated(task: &str) -> (Project, Orchestrator) {
    let orchestrator = Orchestrator::start();
    let project = Project::checkout()
        .with_env("SA_SERVER_URL", &orchestrator.url)
        .with_env("SA_AUTH_TOKEN", TOKEN)
        .with_env("SA_TASK_ID", task)
        .with_env("SA_SESSION_ID", "s-1");
    (project, orchestrator)
}

#[test]
fn each_stock_role_has_its_tools_and_the_remote_ones_need_a_server() {
    let (connected, _orchestrator) = orchestrated("repo:topic");
    let alone = Project::checkout();
    let sorted = |mut names: Vec<String>| {
        names.sort();
        names
    };
    let words = |text: String| sorted(text.split_whitespace().map(String::from).collect());
    for (role, local, remote) in [
        ("implementor", OF_IMPLEMENTOR, "run_tests"),
        ("auditor", "", "run_tests"),
        ("reviewer", "", "post_review_comment"),
        ("deployer", "", "stage_branch create_prod_pr check_pipeline"),
    ] {
        let local = format!("{OF_EVERY_ROLE} {local}");
        let all = format!("{local} ask_user {remote}");
        assert_eq!(sorted(connected.serve_stock(role).names()), words(all), "{role}");
        assert_eq!(sorted(alone.serve_stock(role).names()), words(local), "{role}");
    }
}

#[test]
fn each_tool_sends_its_request_with_the_token() {
    let (project, orchestrator) = orchestrated("repo:fix/é ?#%2e");
    let project = project.with_env("SA_SERVER_URL", &format!("{}/base/", orchestrator.url));
    let pipeline = "branches/repo%3Afix/%C3%A9%20%3F%23%252e/pipeline";
    let comment = json!({"file": "a.txt", "line": 1, "body": "Why \"one\"?\n"});
    let message = json!({"message": "Ship it"});
    for (role, tool, body, method, path) in [
        ("auditor", "run_tests", json!({}), "POST", "tests/run"),
        ("auditor", "run_tests", json!({"suite": "unit", "pattern": "a*"}), "POST", "tests/run"),
        ("reviewer", "post_review_comment", comment, "POST", "review/comment"),
        ("deployer", "stage_branch", message.clone(), "POST", &format!("{pipeline}/stage")),
        ("deployer", "create_prod_pr", message, "POST", &format!("{pipeline}/prod")),
        ("deployer", "check_pipeline", Value::Null, "GET", pipeline),
    ] {
        let arguments = if body.is_null() { json!({}) } else { body.clone() };
        assert_eq!(project.serve_stock(role).call_with(tool, arguments).text(), Orchestrator::DONE);
        let request = orchestrator.only_request();
        assert_eq!(request.route, format!("{method} /base/api/{path}"));
        assert_eq!(request.body, body);
        assert_eq!(request.authorization, Some(format!("Bearer {TOKEN}")));
    }
}

#[test]
fn an_error_or_a_redirect_fails_and_a_long_report_is_cut() {
    let (project, orchestrator) = orchestrated("repo:topic");
    let mut client = project.serve_stock("auditor");

    for (status, facts) in [(409, ["409", "busy"]), (307, ["307", "not followed"])] {
        orchestrator.will_answer(status, "busy");
        let failure = client.call("run_tests").failure();
        assert_mentions(&failure, &facts);
        assert_omits(&failure, &[TOKEN]);
        assert_eq!(orchestrator.only_request().route, "POST /api/tests/run");
    }
    orchestrator.will_answer(200, &"passed\n".repeat(300_000));
    let report = client.call("run_tests").text();
    assert!(report.starts_with("passed\n") && report.ends_with("the orchestrator sent more]"));
    assert_omits(client.log(), &[TOKEN]);
}

#[test]
fn a_task_that_is_missing_or_climbs_sends_nothing() {
    for task in ["repo:a/../../admin", ""] {
        let (project, orchestrator) = orchestrated(task);
        let failure = project.serve_stock("deployer").call("check_pipeline").failure();
        assert_mentions(&failure, &["SA_TASK_ID"]);
        assert!(orchestrator.requests().is_empty());
    }
}

#[test]
fn ask_user_waits_through_passing_failures_but_not_lasting_ones() {
    let (project, orchestrator) = orchestrated("repo:topic");
    let mut client = project.serve_stock("reviewer");
    orchestrator.will_answer(201, r#"{"id": 7}"#);
    orchestrator.will_answer(503, "restarting");
    orchestrator.will_answer(200, r#"{"status": "pending"}"#);
    orchestrator.will_answer(200, r#"{"status": "answered", "answer": "yes"}"#);

    let question = json!({"question": "Merge?", "options": ["yes", "no"]});
    assert_eq!(client.call_with("ask_user", question).text(), "yes");
    let requests = orchestrator.requests();
    let routes: Vec<&str> = requests.iter().map(|request| request.route.as_str()).collect();
    let poll = "GET /api/questions/7";
    assert_eq!(routes, ["POST /api/questions", poll, poll, poll]);
    let expected = json!({
        "source": "agent", "branch": "repo:topic", "role": "reviewer", "session_id": "s-1",
        "question": "Merge?", "options": ["yes", "no"],
    });
    assert_eq!(requests[0].body, expected);

    orchestrator.will_answer(201, r#"{"id": "a/b"}"#);
    orchestrator.will_answer(404, "withdrawn");
    let asked = client.call_with("ask_user", json!({"question": "Still there?"}));
    assert_mentions(&asked.failure(), &["404", "withdrawn"]);
    assert_eq!(orchestrator.requests()[1].route, "GET /api/questions/a%2Fb");
}

#[test]
fn three_roles_take_a_task_from_edit_to_staging_in_a_linked_worktree() {
    let (project, orchestrator) = orchestrated("repo:topic");
    project.git(&["worktree", "add", "-b", "topic", "../task"]);
    project.git(&["pack-refs", "--all"]);
    let mut implementor = project.serve_in("../task", "implementor");
    let mut reviewer = project.serve_in("../task", "reviewer");
    let against_main = json!({"base": "main"});
    assert_eq!(reviewer.call_with("git_diff", against_main.clone()).text(), "[no changes]");

    let edit = json!({"path": "a.txt", "old_text": "one", "new_text": "two"});
    implementor.call_with("edit_file", edit).text();
    implementor.call_with("write_file", json!({"path": "src/b.txt", "content": "new\n"})).text();
    assert_eq!(implementor.call("git_status").text(), " M a.txt\n?? src/\n");
    let committing = implementor.begin_call("git_commit", json!({"message": "Count to two"}));
    assert_mentions(&reviewer.call_with("git_diff", against_main.clone()).text(), &["+two"]);
    assert_mentions(&implementor.reply(committing).text(), &["topic", "2 files changed"]);
    let latest = project.git_says(&["log", "-1", "--format=%an: %s", "topic"]);
    assert_eq!(latest, "Global Name: Count to two\n");

    assert_mentions(
        &reviewer.call_with("git_diff", against_main).text(),
        &["-one", "+two", "+new"],
    );
    assert_mentions(&reviewer.call("git_log").text(), &["Count to two", "First"]);
    let comment = json!({"file": "a.txt", "line": 1, "body": "Why not three?"});
    reviewer.call_with("post_review_comment", comment.clone()).text();
    assert_eq!(orchestrator.only_request().body, comment);
    let write = reviewer.call_with("write_file", json!({"path": "a.txt", "content": "three"}));
    write.assert_unknown_tool("write_file");
    assert_eq!(project.read("../task/a.txt"), "two\n");
    assert_eq!(project.read("a.txt"), "one\n");

    let mut deployer = project.serve_in("../task", "deployer");
    assert_eq!(deployer.call("git_status").text(), "[no changes]");
    deployer.call_with("stage_branch", json!({"message": "Reviewed"})).text();
    assert_eq!(orchestrator.only_request().route, "POST /api/branches/repo%3Atopic/pipeline/stage");
}
