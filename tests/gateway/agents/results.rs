//! How what an agent returns or raises becomes an answer.

use serde_json::json;

use crate::support::{Agent, Client, Project, assert_mentions, in_both_modes};

fn serve_evaluator(project: &Project, settings: &str) -> Client {
    project.serve_dev(settings, [Agent::new("Eval", "return eval(args['code'])")])
}

#[test]
fn any_result_becomes_one_text_block_byte_for_byte() {
    let project = Project::new();
    let mut client = serve_evaluator(&project, "");
    for (code, text) in [
        (r"' a\r\n\tb\0\n'", " a\r\n\tb\0\n"),
        ("''", ""),
        ("None", "None"),
        ("42", "42"),
        ("[1, 'a']", "[1, 'a']"),
        ("'[1, 2]'", "[1, 2]"),
        ("'{not json}'", "{not json}"),
    ] {
        let reply = client.call_with("Eval", json!({"code": code}));
        let blocks = json!([{"type": "text", "text": text}]);
        assert_eq!(reply.result()["content"], blocks, "{code}");
        assert_eq!(reply.result().get("structuredContent"), None, "{code}");
    }
}

#[test]
fn a_dict_or_json_object_text_is_also_structured_content() {
    let project = Project::new();
    let mut client = serve_evaluator(&project, "");
    for (code, text) in
        [("{'ok': True}", "{'ok': True}"), (r#"'{"ok":   true}'"#, r#"{"ok":   true}"#)]
    {
        let reply = client.call_with("Eval", json!({"code": code}));
        assert_eq!(reply.text(), text);
        assert_eq!(reply.structured(), json!({"ok": true}));
    }
}

#[test]
fn large_integers_keep_their_digits() {
    let project = Project::new();
    let mut client = serve_evaluator(&project, "");
    for code in ["{'n': 10**30 + 1}", "json.dumps({'n': 10**30 + 1})"] {
        let structured = client.call_with("Eval", json!({"code": code})).structured();
        let digits = structured["n"].to_string();
        assert_eq!(digits, "1000000000000000000000000000001", "{code}");
    }
}

#[test]
fn what_json_cannot_hold_drops_the_structured_content_and_keeps_the_text() {
    let project = Project::new();
    let mut client = serve_evaluator(&project, "");
    for (code, text) in [
        ("{'n': float('nan')}", "{'n': nan}"),
        ("json.dumps({'n': float('nan')})", r#"{"n": NaN}"#),
        ("{'n': {1}}", "{'n': {1}}"),
    ] {
        let reply = client.call_with("Eval", json!({"code": code}));
        assert_eq!(reply.text(), text);
        assert_eq!(reply.result().get("structuredContent"), None, "{code}");
    }
}

#[test]
fn a_raised_exception_is_answered_with_its_message() {
    in_both_modes(|project| {
        let agent = Agent::new("Fail", "raise ValueError('no such ticket ✓')");
        let reply = project.serve_dev("", [agent]).call("Fail");
        assert_eq!(reply.failure(), "Error: no such ticket ✓");
    });
}

#[test]
fn a_huge_result_is_cut_on_a_character_boundary_and_says_so() {
    in_both_modes(|project| {
        let mut client = serve_evaluator(&project, "");
        // The default cap, 1 MiB, is not a multiple of this character's three bytes.
        let reply = client.call_with("Eval", json!({"code": "'日' * 17_000_000"}));
        let text = reply.text();
        let notice = text.trim_start_matches('日');
        let kept = text.len() - notice.len();
        assert!(((1 << 20) - 1024..1 << 20).contains(&kept), "kept {kept}");
        assert!(!notice.contains('\u{fffd}'), "{notice}");
        assert_mentions(notice, &["max_output"]);
        assert_eq!(client.call_with("Eval", json!({"code": "1"})).text(), "1");
    });
}

#[test]
fn max_output_takes_bytes_or_a_size_and_spares_a_result_that_fits() {
    for settings in ["max_output = 2048", "max_output = '2KiB'"] {
        let project = Project::new();
        let mut client = serve_evaluator(&project, settings);
        let fits = client.call_with("Eval", json!({"code": "'#' * 2048"}));
        assert_eq!(fits.text(), "#".repeat(2048));
        let cut = client.call_with("Eval", json!({"code": "'#' * 2049"}));
        assert!(cut.text().matches('#').count() <= 2048);
        assert_mentions(&cut.text(), &["###", "max_output"]);
    }
}

#[test]
fn neither_structured_content_nor_an_error_slips_past_max_output() {
    let project = Project::new();
    let mut client = serve_evaluator(&project, "max_output = 1000");
    for code in ["{'a': '#' * 50_000}", "getattr(0, '#' * 50_000)"] {
        let reply = client.call_with("Eval", json!({"code": code}));
        let sent = reply.result().to_string().matches('#').count();
        assert!((1..=1000).contains(&sent), "{code} sent {sent}");
    }
}

#[test]
fn a_lone_surrogate_does_not_fail_the_call() {
    in_both_modes(|project| {
        let mut client = serve_evaluator(&project, "");
        for code in [
            r"'before \ud800 after'",
            r"{'text': 'before \ud800 after'}",
            r"json.dumps({'text': 'before \ud800 after'})",
        ] {
            let reply = client.call_with("Eval", json!({"code": code}));
            assert_mentions(&reply.text(), &["before ", " after"]);
        }
    });
}

#[test]
fn text_is_unchanged_under_the_c_locale() {
    in_both_modes(|project| {
        let project = project.with_env("LC_ALL", "C");
        let source = Agent::new("Wrap", "print(args['text'])\nreturn args['text'] + ' é✓'")
            .metadata("'description': '説明'")
            .source();
        let with_bom_and_crlf = format!("\u{feff}{}", source.replace('\n', "\r\n"));
        project.write_bytes("agents/wrap_agent.py", with_bom_and_crlf);
        let mut client = project.serve_dev("", []);
        assert_eq!(client.tool("Wrap")["description"], "説明");
        let reply = client.call_with("Wrap", json!({"text": "✓日本語"}));
        assert_eq!(reply.text(), "✓日本語 é✓");
    });
}
