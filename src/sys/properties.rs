//! What the property tests of the private parsers share.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Mostly `pieces`, which reach further into a parser than noise does.
pub(crate) fn text_of(pieces: &'static [&str], most: usize) -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        15 => select(pieces).prop_map(str::to_owned),
        1 => any::<char>().prop_map(String::from),
    ];
    prop::collection::vec(piece, 0..most).prop_map(|pieces| pieces.concat())
}

/// Any JSON whose keys and strings are among `words`.
pub(crate) fn json_of(words: &'static [&str]) -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        1 => Just(Value::Null),
        1 => any::<bool>().prop_map(Value::from),
        1 => (-2..100).prop_map(Value::from),
        3 => select(words).prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            3 => prop::collection::vec((select(words), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

/// `text` with `insert` in place of `removed` characters.
pub(crate) fn edited(text: &str, at: Index, removed: usize, insert: &str) -> String {
    let (before, after) = text.split_at(text.floor_char_boundary(at.index(text.len() + 1)));
    before.chars().chain(insert.chars()).chain(after.chars().skip(removed)).collect()
}

/// For a future that reads only from memory, and so never waits.
pub(crate) fn finished<T>(future: impl Future<Output = T>) -> T {
    futures_util::FutureExt::now_or_never(future).expect("it waited")
}
