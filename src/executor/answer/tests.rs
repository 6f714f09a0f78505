use proptest::prelude::*;
use serde_json::{Value, json};

use super::{AnswerHead, Content};
use crate::sys::properties::{json_of, seeded};

const NOTICE: &str = "\n[Output cut at ";

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn text_is_whole_or_cut_at_the_last_character_that_fits(
        text in "[aé日😀]{0,20}",
        max_output in 1..50_usize,
        is_error: bool,
    ) {
        let sent = &text.as_bytes()[..text.len().min(max_output + 4)];
        let head = AnswerHead { is_error, text_bytes: sent.len(), blocks: false, whole_bytes: text.len() };
        let answer = head.into_answer(sent, max_output).unwrap();
        let (kept, whole) = (text.floor_char_boundary(max_output), text.len());
        let notice = format!("{NOTICE}{kept} of {whole} bytes, the max_output limit.]");
        let expected = text[..kept].to_owned() + if kept < whole { &notice } else { "" };
        prop_assert!(matches!(&answer.content, Content::Text(text) if *text == expected), "{:?}", answer);
        prop_assert_eq!(answer.is_error, is_error);
    }

    #[test]
    fn no_head_gets_more_than_max_output_through(
        (list, object) in (json_of(&["text", "é"]), json_of(&["text", "é"])),
        noise in prop::option::weighted(0.2, prop::collection::vec(any::<u8>(), 0..60)),
        lie in prop::option::weighted(0.3, prop_oneof![0..80_usize, Just(usize::MAX)]),
        (is_error, blocks, whole_bytes) in any::<(bool, bool, usize)>(),
        max_output in 1..60_usize,
    ) {
        let text = noise.unwrap_or_else(|| json!([list]).to_string().into());
        let head = AnswerHead { is_error, text_bytes: lie.unwrap_or(text.len()), blocks, whole_bytes };
        let body = [text, json!({"a": object}).to_string().into()].concat();
        match head.into_answer(&body, max_output) {
            Ok(answer) => {
                let size = match answer.content {
                    Content::Text(text) => text.rfind(NOTICE).unwrap_or(text.len()),
                    Content::Blocks(blocks) => Value::from(blocks).to_string().len(),
                };
                let structured = answer.structured.map_or(0, |it| Value::from(it).to_string().len());
                prop_assert!(size.max(structured) <= max_output);
                prop_assert_eq!(answer.is_error, is_error);
            }
            Err(_) => prop_assert!(blocks),
        }
    }
}
