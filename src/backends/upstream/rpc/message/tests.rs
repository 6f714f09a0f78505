use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Message, decode, mended};
use crate::sys::properties::{json_of, seeded};

/// Each reply as its id and its result, which is null for a failure.
fn replies(bytes: impl AsRef<[u8]>) -> Value {
    let reply = |message| match message {
        Message::Reply { id, outcome } => json!([id, outcome.ok()]),
        _ => json!("other"),
    };
    decode(bytes.as_ref()).into_iter().map(reply).collect()
}

#[test]
fn what_languages_write_for_json_is_read() {
    let cases: [(&[u8], Value); 6] = [
        (br#""cut \ud83d""#, json!("cut \u{fffd}")),
        (br#""\ude00 \ud83d\ude00 \\ud83d""#, json!("\u{fffd} \u{1f600} \\ud83d")),
        (br#"[NaN, -Infinity, "NaN \" NaN"]"#, json!([null, null, "NaN \" NaN"])),
        (b"\"a\tb\"", json!("a\tb")),
        (b"\"caf\xe9\"", json!("caf\u{fffd}")),
        (b"{}", json!({})),
    ];
    for (written, meant) in cases {
        for before in ["", "\u{feff}", "[info] {ready}... "] {
            let line = [before.as_bytes(), br#"{"id":"7","result":"#, written, b"}\r\n"].concat();
            assert_eq!(replies(&line), json!([[7, meant]]), "{}", line.escape_ascii());
        }
    }
    assert_eq!(
        replies(r#"[{"id":1.0,"result":2,"error":null},{"id":2,"result":NaN,"jsonrpc":"2.0"}]"#),
        json!([[1, 2], [2, null]])
    );
}

#[test]
fn a_reply_that_cannot_be_read_still_ends_its_request() {
    let deep = "[".repeat(200) + &"]".repeat(200);
    for line in [
        format!(r#"{{"jsonrpc": "2.0", "id": 7, "result": {deep}}}"#),
        format!(r#"{{"result":{{"id":8,"x":{deep}}},"jsonrpc":"2.0","id":7}}"#),
        r#"{"id":7,"result":{"content":["#.to_owned(),
    ] {
        assert_eq!(replies(&line), json!([[7, null]]), "{line}");
    }
    assert_eq!(replies(r#"{"result":{"x":1,"jsonrpc""#), json!([[null, null]]));
    for noise in ["ready", "{'id': 7}", r#"{"level":"warn","error":"x"}"#, r#"{"id":7,"msg":"x"}"#]
    {
        assert_eq!(replies(noise), json!([]), "{noise}");
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn mending_leaves_json_alone(value in json_of(&["NaN", "\\", "\"", "\\ud83d", "\u{1}", "\u{1f600}"])) {
        let text = json!({ "result": value }).to_string();
        prop_assert_eq!(mended(&text), text);
    }

    #[test]
    fn nothing_panics(text in r#"[{}\[\]"\\ud8c0N é:,]{0,40}"#) {
        prop_assert!(decode(text.as_bytes()).len() <= text.len());
    }
}
