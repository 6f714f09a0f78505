use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};
use tokio::io::BufReader;

use super::{KEPT_ENDING, next_line, parse, request_id};
use crate::sys::properties::{edited, finished, json_of, seeded, text_of};

const WORDS: &[&str] = &["id", "a", ",\"id\":1}", "\\", "é,"];

fn lines(input: &[u8], chunk: usize, limit: usize) -> Vec<Vec<u8>> {
    let (mut input, mut line) = (BufReader::with_capacity(chunk, input), Vec::new());
    std::iter::from_fn(|| finished(next_line(&mut input, &mut line, limit))).collect()
}

fn id() -> impl Strategy<Value = Value> {
    prop_oneof![(100..i64::MAX).prop_map(Value::from), "[a-z,\"}é]{0,9}".prop_map(Value::from)]
}

fn found_id(line: &str, limit: usize) -> Value {
    json!(request_id(&lines(line.as_bytes(), 64, limit)[0], limit))
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_line_comes_whole_or_as_its_two_ends_however_it_arrives(
        sent in prop::collection::vec("[a-z\ré]{1,400}", 1..4),
        ends_in_newline: bool,
        chunk in 1..500_usize,
        limit in 1..200_usize,
    ) {
        let input = sent.join("\n") + if ends_in_newline { "\n" } else { "" };
        let kept = sent.iter().map(String::as_bytes).map(|line| {
            let start = limit.min(line.len());
            [&line[..start], &line[line.len().saturating_sub(KEPT_ENDING).max(start)..]].concat()
        });
        prop_assert_eq!(lines(input.as_bytes(), chunk, limit), kept.collect::<Vec<_>>());
    }

    #[test]
    fn an_id_is_found_at_either_end_of_a_message_of_any_size(
        id in id(),
        decoy in json_of(WORDS),
        padding in 0..800_usize,
        limit in 60..600_usize,
    ) {
        let params = json!({"padding": "x".repeat(padding), "decoy": decoy, "id": 1});
        for message in [
            json!({"jsonrpc": "2.0", "id": id, "method": "m", "params": params}),
            json!({"method": "m", "params": params, "jsonrpc": "2.0", "id": id}),
            json!({"params": params, "id": id, "method": "m"}),
            json!({"method": "m", "params": params}),
        ] {
            prop_assert_eq!(&found_id(&message.to_string(), limit), &message["id"]);
        }
    }

    #[test]
    fn an_id_that_the_limit_cuts_is_never_taken_for_another(id in id(), limit in 1..40_usize) {
        let found = found_id(&json!({"id": id, "params": "x".repeat(600)}).to_string(), limit);
        prop_assert!(found == id || found.is_null(), "{}", found);
    }

    #[test]
    fn damage_after_the_id_leaves_it_readable_and_only_broken_json_is_a_parse_error(
        id in id(),
        at: Index,
        removed in 0..20_usize,
        insert in text_of(&["[", "{", "}", "\"", "\\", ",", "1"], 4),
    ) {
        let rest = r#""jsonrpc":"2.0","method":"tools/call","params":{"name":"a"}}"#;
        let line = format!("{{\"id\":{id},{}", edited(rest, at, removed, &insert));
        prop_assert_eq!(json!(request_id(line.as_bytes(), usize::MAX)), id);
        let is_parse_error = parse(line.as_bytes()).is_err_and(|error| error.code.0 == -32700);
        prop_assert_eq!(is_parse_error, line.parse::<Value>().is_err(), "{}", line);
    }
}
