//! Every backend's answer is redacted and cut in the same way.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::upstream::{StandIn, giving, role};
use crate::support::{Agent, Client, Era, Project, assert_mentions, assert_omits};

/// No other text has these letters in a row.
const TOKEN: &str = "QZQZQZQZQZQZQZQZQZQZQZQZQZQZ";

fn with_token() -> Project {
    Project::new().with_env("SA_AUTH_TOKEN", TOKEN)
}

fn text(text: impl Into<String>) -> Value {
    json!({"type": "text", "text": text.into()})
}

/// The same result from a Python tool and from a server.
fn from_both(client: &mut Client, result: &Value) -> Value {
    let [python, server] = ["Give", "act"].map(|tool| {
        let mut given = client.call_with(tool, giving(result.clone())).result().clone();
        given.as_object_mut().unwrap().sort_keys();
        given
    });
    assert_eq!(python, server);
    python
}

fn serve_both(project: &Project, server: &StandIn) -> Client {
    let give = "
        given = args['answer']['result']
        return rappmcp.Result(given['content'], given.get('structuredContent'), given['isError'])";
    project.agent("agents", Agent::new("Give", give).on_import("import rappmcp"));
    project.config(
        &(server.table("") + &role("dev", &["up"], "folders = ['agents']\nmax_output = 200")),
    );
    project.serve("dev")
}

#[test]
fn a_token_is_masked_in_every_part_of_an_error_and_in_no_other_answer() {
    let project = with_token();
    let mut client = serve_both(&project, &StandIn::command(&project, "up", Era::Modern));
    let content = [text(format!("sent {TOKEN}")), text("and more")];
    let mut result =
        json!({"content": content, "structuredContent": {TOKEN: [TOKEN]}, "isError": true});
    let masked = from_both(&mut client, &result);
    assert_eq!(masked["content"], json!([text("sent [secret]"), text("and more")]));
    assert_eq!(masked["structuredContent"], json!({"[secret]": ["[secret]"]}));

    result["isError"] = false.into();
    assert_eq!(from_both(&mut client, &result)["structuredContent"], json!({TOKEN: [TOKEN]}));
}

#[test]
fn no_part_of_a_token_passes_wherever_the_cut_falls() {
    let project = with_token();
    project.agent("agents", Agent::new("Raise", "raise ValueError(args['text'])"));
    let mut client = serve_both(&project, &StandIn::command(&project, "up", Era::Modern));
    for padding in (0..TOKEN.len()).step_by(3) {
        let said = "x".repeat(padding) + &format!("{TOKEN}, ").repeat(40);
        let raised = client.call_with("Raise", json!({"text": said})).failure();
        let given = from_both(&mut client, &json!({"content": [text(&said)], "isError": true}));
        for answer in [raised, given.to_string()] {
            assert_mentions(&answer, &["[secret]", "Output cut"]);
            assert_omits(&answer, &["Q", "Z"]);
        }
    }
}

#[test]
fn what_is_left_out_for_its_size_is_named() {
    let project = Project::new();
    let mut client = serve_both(&project, &StandIn::command(&project, "up", Era::Modern));
    let image = json!({"type": "image", "data": "A".repeat(400), "mimeType": "image/png"});
    let result = json!({"content": [text("hi"), image], "structuredContent": {"a": "b".repeat(400)}, "isError": false});
    let given = from_both(&mut client, &result).to_string();
    assert_mentions(&given, &["hi", "type image is left out", "structured content is left out"]);
    assert_omits(&given, &["AAAA", "bbbb"]);
}

#[test]
fn a_commands_head_and_tail_hold_no_part_of_a_token_even_after_a_timeout() {
    let project = with_token();
    let flood = "for _ in $(seq 200); do echo $SA_AUTH_TOKEN; echo $SA_AUTH_TOKEN. >&2; done";
    for (name, end) in [("fail", "exit 1"), ("hang", "sleep 60")] {
        project.write(&format!("{name}.sh"), &format!("#!/bin/sh\n{flood}\n{end}"));
        let runnable = std::fs::Permissions::from_mode(0o755);
        std::fs::set_permissions(project.path(&format!("{name}.sh")), runnable).unwrap();
    }
    project.write("AGENTS.md", "```sh\n./fail.sh\n./hang.sh\n```");
    let settings = "commands = ['AGENTS.md']\npass_env = ['SA_AUTH_TOKEN']\nmax_output = 1000\ntimeouts = { hang = 2 }";
    let mut client = project.serve_dev(settings, []);
    for tool in ["fail", "hang"] {
        let said = client.call(tool).failure();
        assert_mentions(&said, &["[secret]\n[secret]", "bytes cut here", "[secret]."]);
        assert_omits(&said, &["Q", "Z"]);
    }
}

#[test]
fn neither_the_log_nor_a_progress_message_holds_part_of_a_token() {
    let project = with_token();
    let perform = "
        token = args['token']
        rappmcp.progress(1, message='x' * 990 + token)
        os.write(2, token[:10].encode())
        time.sleep(0.1)
        os.write(2, (token[10:] + token * 20_000 + ' end').encode())
        return 'done'";
    let mut client =
        project.serve_dev("", [Agent::new("Tell", perform).on_import("import rappmcp")]);
    let call =
        json!({"name": "Tell", "arguments": {"token": TOKEN}, "_meta": {"progressToken": 1}});
    assert_eq!(client.request("tools/call", call).text(), "done");
    let reports = client.notifications("notifications/progress");
    assert!(reports.iter().any(|it| it["message"] == "x".repeat(990) + "[secret]"), "{reports:?}");
    client.await_log(&["[secret] end", "dropped_bytes"]);
    assert_omits(client.log(), &["QZ", "ZQ"]);
}
