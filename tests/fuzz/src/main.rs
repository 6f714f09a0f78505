//! Runs libFuzzer on the target that `FUZZ_TARGET` names.

#![no_main]

mod json;

use std::sync::LazyLock;

use fastrand::Rng;
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

static NAME: LazyLock<String> = LazyLock::new(|| std::env::var("FUZZ_TARGET").unwrap_or_default());
static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    rappmcp::fuzz_target(&NAME)
        .expect("set FUZZ_TARGET to the name of a folder in tests/fuzz/seeds")
});
static MEMBERS: LazyLock<json::Members> = LazyLock::new(|| {
    let seeds =
        std::fs::read_dir(format!("{}/seeds/{}", env!("CARGO_MANIFEST_DIR"), *NAME)).unwrap();
    json::Members::of(seeds.map(|seed| std::fs::read(seed.unwrap().path()).unwrap()))
});

fuzz_target!(|bytes: &[u8]| TARGET(bytes));

fuzz_mutator!(|room: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut random = Rng::with_seed(seed.into());
    let changed = match random.u8(..) {
        0 => repeated(&room[..size], most, &mut random),
        1..8 => with_character(&room[..size], &mut random),
        8..176 => MEMBERS.change(&room[..size], &mut random),
        _ => None,
    };
    match changed.filter(|it| it.len() <= most) {
        Some(changed) => {
            room[..changed.len()].copy_from_slice(&changed);
            changed.len()
        }
        None => fuzzer_mutate(room, size, most),
    }
});

/// A long run of one piece shows work or recursion that grows too fast.
fn repeated(bytes: &[u8], most: usize, random: &mut Rng) -> Option<Vec<u8>> {
    let (before, after) = bytes.split_at(random.usize(..=bytes.len()));
    let piece = after.get(..random.usize(1..8))?;
    let times = random.usize(..=most.checked_sub(bytes.len())? / piece.len());
    Some([before, &piece.repeat(times), after].concat())
}

/// Changes to single bytes seldom make one that is not ASCII.
fn with_character(bytes: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let (before, after) = bytes.split_at(random.usize(..=bytes.len()));
    let character = char::from_u32(random.u32(0x80..0x1_0000))?.to_string();
    Some([before, character.as_bytes(), after].concat())
}
