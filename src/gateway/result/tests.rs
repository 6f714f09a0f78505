use proptest::prelude::*;
use serde_json::{Value, json};

use super::ResultStage;
use crate::executor::AnswerHead;
use crate::model::{Answer, Content, Omitted, Secrets};
use crate::sys::properties::{json_of, seeded};

const NOTICE: &str = "\n[Output cut at ";

/// As a worker's frame comes out of the stage.
fn finish(
    head: AnswerHead,
    body: &[u8],
    max_output: usize,
    secrets: &Secrets,
) -> serde_json::Result<Answer> {
    let (has_output_schema, traffic) = (false, &Default::default());
    let stage = ResultStage {
        tool: "",
        secrets,
        max_output,
        image_room: 0,
        is_built_in: false,
        ignored: &[],
        has_output_schema,
        spec: None,
        traffic,
    };
    Ok(stage.redact_and_limit(head.decode(body, max_output)?))
}

/// As a worker sends it.
fn finish_text(text: &str, is_error: bool, max_output: usize, secrets: &Secrets) -> Answer {
    let sent = &text.as_bytes()[..text.len().min(max_output + secrets.margin())];
    let omitted = Omitted { bytes: text.len() - sent.len(), ..Omitted::default() };
    let head = AnswerHead { is_error, text_bytes: sent.len(), blocks: false, omitted };
    finish(head, sent, max_output, secrets).unwrap()
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn text_is_whole_or_cut_at_the_last_character_that_fits(
        text in "[aé日😀]{0,20}",
        max_output in 1..50_usize,
        is_error: bool,
    ) {
        let answer = finish_text(&text, is_error, max_output, &Secrets::default());
        let (kept, whole) = (text.floor_char_boundary(max_output), text.len());
        let notice = format!("{NOTICE}{kept} of {whole} bytes, the max_output limit.]");
        let expected = text[..kept].to_owned() + if kept < whole { &notice } else { "" };
        prop_assert!(matches!(&answer.content, Content::Text(text) if *text == expected), "{:?}", answer);
        prop_assert_eq!(answer.is_error, is_error);
    }

    #[test]
    fn no_part_of_a_secret_passes_in_an_error(text in "(a|é|#{20}){0,12}", max_output in 1..120_usize) {
        let secrets = Secrets::of([&*"#".repeat(20)]);
        let shows = |is_error| format!("{:?}", finish_text(&text, is_error, max_output, &secrets)).contains('#');
        prop_assert!(!shows(true));
        prop_assert_eq!(shows(false), text.find('#').is_some_and(|at| at < max_output));
    }

    #[test]
    fn no_head_gets_more_than_max_output_through(
        (list, object) in (json_of(&["text", "é"]), json_of(&["text", "é"])),
        noise in prop::option::weighted(0.2, prop::collection::vec(any::<u8>(), 0..60)),
        lie in prop::option::weighted(0.3, prop_oneof![0..80_usize, Just(usize::MAX)]),
        margins in prop::collection::vec((0..80_usize, prop_oneof![0..80_usize, Just(usize::MAX)]), 0..3),
        (is_error, blocks, bytes) in any::<(bool, bool, usize)>(),
        max_output in 1..60_usize,
    ) {
        let text = noise.unwrap_or_else(|| json!([list]).to_string().into());
        let margins = margins.into_iter().map(|(start, end)| start..end).collect();
        let omitted = Omitted { bytes, margins, structured: false };
        let head = AnswerHead { is_error, text_bytes: lie.unwrap_or(text.len()), blocks, omitted };
        let body = [text, json!({"a": object}).to_string().into()].concat();
        match finish(head, &body, max_output, &Secrets::default()) {
            Ok(answer) => {
                let size = match answer.content {
                    Content::Text(text) => {
                        let text = text.trim_end_matches(super::NO_STRUCTURED_CONTENT);
                        text.rfind(NOTICE).unwrap_or(text.trim_end_matches('\n').len())
                    }
                    Content::Blocks(mut blocks) => {
                        blocks.pop_if(|last| last["text"] == super::NO_STRUCTURED_CONTENT);
                        Value::from(blocks).to_string().len()
                    }
                };
                let structured = answer.structured.map_or(0, |it| it.to_string().len());
                prop_assert!(size.max(structured) <= max_output);
                prop_assert_eq!(answer.is_error, is_error);
            }
            Err(_) => prop_assert!(blocks),
        }
    }
}
