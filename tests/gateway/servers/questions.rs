//! A question reaches the caller whose call raised it, and nobody else.

use serde_json::{Value, json};

use crate::support::http::{AUTH, HttpClient};
use crate::support::upstream::*;
use crate::support::{
    Agent, Era, Project, assert_mentions, assert_omits, eventually, in_both_eras, in_both_modes,
};

const MAY_ASK: &str = "elicitation = true";

fn question(message: &str) -> Value {
    let form = json!({"type": "object", "properties": {"name": {"type": "string"}}});
    json!({"mode": "form", "message": message, "requestedSchema": form})
}

fn accepting(name: &str) -> Value {
    json!({"action": "accept", "content": {"name": name}})
}

fn parsed(text: String) -> Value {
    serde_json::from_str(&text).unwrap()
}

#[test]
fn a_form_or_a_link_reaches_the_caller_and_the_answer_the_server() {
    with_every_kind(|project, up| {
        let role = role("dev", &["up"], "redact = [{ pattern = 'KEY-[0-9]+' }]");
        project.config(&(up.table(MAY_ASK) + &role));
        let mut client = project.serve_asking("dev");
        for answer in [accepting("Köln"), json!({"action": "decline"})] {
            let (reply, asked) =
                client.call_answering("act", json!({"ask": question("Who?")}), &answer);
            assert_eq!(parsed(reply.text()), answer);
            assert_eq!(asked.len(), 1);
            assert_eq!(asked[0]["requestedSchema"], question("")["requestedSchema"]);
            assert_mentions(asked[0]["message"].as_str().unwrap(), &["Who?"]);
        }
        let link = json!({"mode": "url", "message": "Use KEY-123", "url": "https://pay.example/1", "elicitationId": "1"});
        let (reply, asked) =
            client.call_answering("act", json!({"ask": link}), &json!({"action": "accept"}));
        assert_eq!(
            (parsed(reply.text()), &asked[0]["url"]),
            (json!({"action": "accept"}), &link["url"])
        );
        assert_omits(&asked[0].to_string(), &["KEY-123"]);
    });
}

#[test]
fn no_question_is_put_unless_the_config_and_the_client_both_allow_it() {
    with_every_kind(|project, up| {
        let asking = json!({"ask": question("Who?")});
        for (of_server, serve) in
            [("", Project::serve_asking as fn(_, _) -> _), (MAY_ASK, Project::serve)]
        {
            project.config(&(up.table(of_server) + &role("dev", &["up"], "timeout = '1h'")));
            let mut client = serve(project, "dev");
            let (reply, asked) = client.call_answering("act", asking.clone(), &accepting("x"));
            assert_eq!(asked.len(), 0);
            assert_omits(&reply.result().to_string(), &["accept"]);
        }
    });
}

/// Begins a call, and gives its question with the way to answer it.
fn await_question(
    client: &HttpClient,
    era: Era,
    message: &str,
) -> (Value, impl FnOnce(Value) -> String + use<>) {
    let mut call = json!({"name": "act", "arguments": {"ask": question(message)}});
    let (mut response, client) =
        (client.message("tools/call", call.clone()).send(), client.clone());
    let asked = match era {
        Era::Legacy => {
            std::iter::from_fn(|| response.event()).find(|it| it.get("id").is_some()).unwrap()
        }
        Era::Modern => response.reply().result().clone(),
    };
    let (key, request) = match asked["inputRequests"].as_object() {
        Some(requests) => requests.clone().into_iter().next().unwrap(),
        None => (String::new(), asked.clone()),
    };
    let answer = move |answer: Value| {
        if era == Era::Legacy {
            let message = json!({"jsonrpc": "2.0", "id": asked["id"], "result": answer});
            client.bare("POST").body(message.to_string()).send().expect(202);
            return response.reply().text();
        }
        (call["inputResponses"], call["requestState"]) =
            (json!({key: answer}), asked["requestState"].clone());
        client.message("tools/call", call).send().reply().text()
    };
    (request["params"].clone(), answer)
}

fn subjects(project: &Project, up: &StandIn) -> [String; 2] {
    project.keygen();
    project.config(&format!("{AUTH}{}{}", up.table(MAY_ASK), role("dev", &["up"], "")));
    ["first", "second"].map(|subject| project.issue(&["--role", "dev", "--subject", subject]))
}

#[test]
fn two_subjects_who_are_asked_at_once_each_get_their_own_question() {
    with_every_kind(|project, up| {
        let (tokens, gateway) = (subjects(project, up), project.serve_http(&[]));
        let [first, second] = [0, 1].map(|index| {
            let client = gateway.client(project.era, &tokens[index]).taking_questions().open();
            let (asked, answer) = await_question(&client, project.era, &format!("For {index}"));
            assert_mentions(asked["message"].as_str().unwrap(), &[&format!("For {index}")]);
            answer
        });
        assert_eq!(parsed(second(accepting("two"))), accepting("two"));
        assert_eq!(parsed(first(accepting("one"))), accepting("one"));
    });
}

#[test]
fn only_its_own_caller_can_answer_a_waiting_call_and_only_once() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Modern);
    let (tokens, gateway) = (subjects(&project, &up), project.serve_http(&[]));
    let [own, other] = tokens.map(|it| gateway.client(Era::Modern, &it).taking_questions());
    let mut call = json!({"name": "act", "arguments": {"ask": question("Who?")}});
    let asked = own.message("tools/call", call.clone()).send().reply().result().clone();
    assert_omits(&asked.to_string(), &["own state"]);
    (call["inputResponses"], call["requestState"]) =
        (json!({"only": accepting("x")}), asked["requestState"].clone());
    let answer = |client: &HttpClient| client.message("tools/call", call.clone()).send().reply();
    assert_mentions(answer(&other).error(), &["another caller"]);
    assert_eq!(parsed(answer(&own).text()), accepting("x"));
    assert_mentions(answer(&own).error(), &["has been used"]);
    assert_eq!(up.calls().len(), 2);
}

#[test]
fn an_older_servers_question_that_could_be_either_clients_goes_to_neither() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy);
    let ([token, _], gateway) = (subjects(&project, &up), project.serve_http(&[]));
    let [waiting, asked] =
        [0, 1].map(|_| gateway.client(Era::Legacy, &token).taking_questions().open());
    let held = waiting.calling("act", json!({"hold": "held"})).begin();
    eventually("it is held", || up.calls().len() == 1);
    assert_mentions(
        &asked.call_with("act", json!({"ask": question("Who?")})).text(),
        &["several clients"],
    );
    up.script(json!({"release": "held"}));
    assert_omits(&held.response().text(), &["Who?"]);
    assert_eq!(
        parsed(await_question(&asked, Era::Legacy, "Who?").1(accepting("x"))),
        accepting("x")
    );
}

#[test]
fn the_late_question_of_a_call_that_was_given_up_goes_to_no_other_client() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy);
    let ([token, _], gateway) = (subjects(&project, &up), project.serve_http(&[]));
    let [gone, other] =
        [0, 1].map(|_| gateway.client(Era::Legacy, &token).taking_questions().open());
    let late = json!({"name": "act", "arguments": {"wait": "late", "ask": question("Who?")}});
    let _call = gone.message_with_id(7, "tools/call", late).begin();
    up.await_events("tools/call", 1);
    gone.notify("notifications/cancelled", json!({"requestId": 7}));
    up.await_events("notifications/cancelled", 1);
    let held = other.calling("act", json!({"hold": "held"})).begin();
    up.await_events("tools/call", 2);
    up.script(json!({"release": "late"}));
    assert_mentions(&up.await_events("response", 1)[0].to_string(), &["several clients"]);
    up.script(json!({"release": "held"}));
    assert_omits(&held.response().text(), &["Who?"]);
}

#[test]
fn fields_that_mcp_lacks_are_asked_as_ones_that_it_has() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Modern);
    project.config(&(up.table(MAY_ASK) + &role("dev", &["up"], "")));
    let mut client = project.serve_asking("dev");
    let asking = |fields: Value| {
        let form =
            json!({"type": "object", "properties": fields, "$defs": {"Size": {"enum": [1, 2]}}});
        json!({"ask": {"message": "Fill in", "requestedSchema": form}})
    };
    let fields = json!({
        "note": {"anyOf": [{"type": "string", "format": "uuid"}, {"type": "null"}], "default": null},
        "tags": {"type": "array", "items": {"type": "string"}},
        "size": {"$ref": "#/$defs/Size"},
        "count": {"type": ["integer", "null"], "default": 3},
    });
    let answer = json!({"action": "accept", "content": {"tags": "a, b", "size": "2"}});
    let (reply, asked) = client.call_answering("act", asking(fields), &answer);
    let shown = &asked[0]["requestedSchema"]["properties"];
    assert_eq!(
        [&shown["note"], &shown["size"]["enum"]],
        [&json!({"type": "string"}), &json!(["1", "2"])]
    );
    assert_eq!(parsed(reply.text())["content"], json!({"tags": ["a", "b"], "size": 2, "count": 3}));
    let (reply, _) =
        client.call_answering("act", asking(json!({"home": {"type": "object"}})), &answer);
    assert_mentions(&reply.failure(), &["\"home\""]);
}

#[test]
fn a_question_that_nobody_can_answer_any_more_does_not_hold_up_a_stop() {
    in_both_eras(|project| {
        let up = StandIn::command(&project, "up", Era::Modern);
        let ([token, _], mut gateway) = (subjects(&project, &up), project.serve_http(&[]));
        let client = gateway.client(project.era, &token).taking_questions().open();
        let _unanswered = await_question(&client, project.era, "Who?");
        gateway.signal("TERM");
        assert_eq!(gateway.process.exit_code(), Some(0));
    });
}

fn asking_agent() -> Agent {
    let perform = "
        import rappmcp
        try:
            first = rappmcp.ask('Who?', {'name': str, 'size': ['S', 'L']})
        except rappmcp.CannotAsk as why:
            return f'unasked: {why}'
        return f'{first.action} {dict(first)} {bool(rappmcp.ask(\"Sure?\"))}'";
    Agent::new("Ask", perform)
}

#[test]
fn a_python_tool_asks_in_both_eras_and_learns_when_it_cannot() {
    let test = |project: Project| {
        project.agent("agents", asking_agent());
        for folder in ["'agents'", "{ path = 'agents', reuse = true }"] {
            project.config(&format!("[roles.dev]\nfolders = [{folder}]"));
            let mut client = project.serve_asking("dev");
            let (reply, asked) = client.call_answering("Ask", json!({}), &accepting("x"));
            assert_eq!(reply.text(), "accept {'name': 'x'} True");
            assert_eq!(
                asked[0]["requestedSchema"]["properties"]["size"]["enum"],
                json!(["S", "L"])
            );
            assert_mentions(asked[1]["message"].as_str().unwrap(), &["Sure?"]);
            let (reply, _) = client.call_answering("Ask", json!({}), &json!({"action": "cancel"}));
            assert_eq!(reply.text(), "cancel {} False");
            assert_mentions(&project.serve("dev").call("Ask").text(), &["unasked", "client"]);
        }
    };
    in_both_eras(test);
    in_both_modes(test);
}

#[cfg(target_os = "linux")]
#[test]
fn call_puts_a_question_to_the_person_at_the_terminal() {
    let project = Project::new();
    project.agent("agents", asking_agent());
    project.dev_role("");
    let mut terminal = crate::support::terminal::Terminal::open(&project);
    terminal.press(&format!(
        "{} call Ask --config rappmcp.toml --role dev\n",
        env!("CARGO_BIN_EXE_rappmcp")
    ));
    for (prompt, typed) in [("name (", "x"), ("size (", "XL"), ("size (", "L"), ("Type yes", "no")]
    {
        terminal.await_text(prompt);
        terminal.press(&format!("{typed}\n"));
    }
    assert_mentions(&terminal.await_prompt(), &["accept {'name': 'x', 'size': 'L'} False"]);
}
