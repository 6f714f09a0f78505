//! The targets of the fuzzer in `tests/fuzz`.

use crate::sys::fuzzing::Check;

type Target = fn(&[u8]);

const TARGETS: &[(&str, Target)] = &[
    #[cfg(target_os = "linux")]
    ("names", |bytes| {
        Check::dns_question(bytes);
        Check::host_rules(bytes);
    }),
    #[cfg(target_os = "linux")]
    ("greeting", Check::greeting),
    #[cfg(target_os = "linux")]
    ("paths", Check::request_path),
    #[cfg(target_os = "linux")]
    ("addresses", Check::socket_address),
    ("replies", replies),
    ("agentsmd", Check::agentsmd),
    ("import", Check::import),
];

/// The function that checks one input of the target `name`.
#[cfg(fuzzing)]
#[must_use]
pub fn fuzz_target(name: &str) -> Option<Target> {
    TARGETS.iter().find(|(known, _)| *known == name).map(|(_, target)| *target)
}

/// The first byte says who speaks, and how. All go on to the same schemas and result stage.
fn replies(bytes: &[u8]) {
    let mut offered = Vec::new();
    let answers = match bytes {
        [b'f', frames @ ..] => Check::worker_frames(frames, &mut offered),
        [b'w', lines @ ..] => Check::worker_frames(&Check::framed(lines), &mut offered),
        [b'e', stream @ ..] => {
            Check::events(stream).iter().flat_map(|it| Check::server_message(it)).collect()
        }
        [_, line @ ..] => Check::server_message(line),
        [] => Vec::new(),
    };
    offered.iter().for_each(Check::declared_schema);
    answers.into_iter().for_each(Check::result_stage);
}

#[test]
fn every_target_holds_on_its_seeds() {
    for (name, target) in TARGETS {
        let folder = format!("{}/tests/fuzz/seeds/{name}", env!("CARGO_MANIFEST_DIR"));
        for seed in std::fs::read_dir(folder).unwrap() {
            let seed = seed.unwrap().path();
            println!("{}", seed.display());
            target(&std::fs::read(seed).unwrap());
        }
    }
}
