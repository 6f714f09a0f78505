use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use regex::Regex;

use super::Traceparent;
use crate::sys::properties::{edited, seeded, text_of};

static GRAMMAR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("^[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}$").unwrap()
});

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn exactly_what_the_standard_allows_is_taken(
        text in "(00|01|ff)-([0-9a-f]{32}|0{31}[01])-([0-9a-f]{16}|0{15}[01])-0[01]",
        at: Index,
        removed in 0..3_usize,
        insert in text_of(&["0", "f", "F", "g", "-", "é", "\n"], 3),
    ) {
        for text in [edited(&text, at, removed, &insert), text] {
            let is_set = |id: &str| !id.trim_matches('0').is_empty();
            let ids = GRAMMAR.captures(&text).filter(|ids| is_set(&ids[1]) && is_set(&ids[2]));
            let expected = ids.filter(|_| !text.starts_with("ff")).map(|ids| ids[1].to_owned());
            prop_assert_eq!(Traceparent::parse(&text).map(|it| it.trace_id().to_owned()), expected);
        }
    }
}
