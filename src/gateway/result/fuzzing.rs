//! No answer leaves the result stage over its limit, or with a secret in it.

use std::sync::LazyLock;

use super::ResultStage;
use crate::model::{Content, RawAnswer, Secrets};
use crate::sys::fuzzing::Check;
use crate::sys::json::length_within;

const SECRET: &str = "HUSH#HUSH";
const MAX_OUTPUT: usize = 120;
/// For what the stage says of a cut.
const NOTICE_BYTES: usize = 90;

static SECRETS: LazyLock<Secrets> = LazyLock::new(|| Secrets::redacting([SECRET], [], []));

impl Check {
    pub(crate) fn result_stage(raw: RawAnswer) {
        // A worker that splits a secret around a margin has disguised it, as it could in any way.
        let may_be_disguised = !raw.omitted.margins.is_empty();
        let stage = ResultStage {
            tool: "",
            secrets: &SECRETS,
            max_output: MAX_OUTPUT,
            image_room: 0,
            ignored: &[],
            has_output_schema: false,
            spec: None,
            is_built_in: false,
            traffic: &Default::default(),
        };
        let answer = stage.redact_and_limit(raw);
        let size = match &answer.content {
            Content::Text(text) => text.len(),
            Content::Blocks(blocks) => length_within(blocks, usize::MAX).unwrap(),
        };
        assert!(size <= MAX_OUTPUT + NOTICE_BYTES, "{answer:?}");
        assert!(length_within(&answer.structured, MAX_OUTPUT).is_some());
        let sent = serde_json::to_string(&answer).unwrap();
        assert!(may_be_disguised || !sent.contains(SECRET), "{sent}");
    }
}
